-- Deletes up to $1 records that ran out at $2 or later. It says how many, where the next purge can
-- start, and when it began and ended.
WITH purged AS (
    DELETE FROM busway.marks
    WHERE key = ANY (ARRAY(
        SELECT key FROM busway.marks
        WHERE expires_at BETWEEN $2 AND statement_timestamp()
        ORDER BY expires_at
        LIMIT $1
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING expires_at
)
SELECT count(*), coalesce(max(expires_at), statement_timestamp()),
    statement_timestamp(), clock_timestamp()
FROM purged
