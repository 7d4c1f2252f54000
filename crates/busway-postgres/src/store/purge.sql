WITH purged AS (
    DELETE FROM busway.marks
    WHERE key = ANY (ARRAY(
        SELECT key FROM busway.marks
        WHERE expires_at <= statement_timestamp()
        ORDER BY expires_at
        LIMIT $1
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING key
)
SELECT count(*) FROM purged
