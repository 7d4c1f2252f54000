-- An absent saga is given a row that has expired, so that there is one to lock. Unlike a read
-- under an advisory lock, this cannot see a stale record at any level of isolation.
INSERT INTO busway.sagas AS saga (name, key, expires_at) VALUES ($1, $2, '-infinity')
ON CONFLICT (name, key) DO UPDATE SET updated_at = saga.updated_at
RETURNING record, coalesce(expires_at > statement_timestamp(), false)
