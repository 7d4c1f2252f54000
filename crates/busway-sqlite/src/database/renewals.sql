CREATE TABLE IF NOT EXISTS leases (name TEXT PRIMARY KEY, until INTEGER, revoked INTEGER) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_end ON leases (until);

-- A revoked lease is remembered for a minute, by when the main file shows that it has gone.
DELETE FROM leases WHERE until < ?3 - 60000000;

INSERT INTO leases SELECT key, value, ?2 FROM json_each(?1) WHERE true
ON CONFLICT DO UPDATE SET
    revoked = revoked OR (excluded.revoked AND until <= excluded.until),
    until = iif(revoked, until, max(until, excluded.until))
RETURNING name, until, revoked
