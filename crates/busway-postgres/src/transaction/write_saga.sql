-- The row is there. Unlike an UPDATE, this finds it by its index whatever the statistics say.
INSERT INTO busway.sagas (name, key, record, expires_at)
VALUES ($1, $2, $3, statement_timestamp() + $4)
ON CONFLICT (name, key) DO UPDATE
SET record = excluded.record, expires_at = excluded.expires_at, updated_at = excluded.updated_at
RETURNING true
