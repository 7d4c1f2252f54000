WITH purged AS (
    DELETE FROM busway.records
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM busway.records
        WHERE expires_at <= statement_timestamp()
        ORDER BY expires_at
        LIMIT $1
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING true
)
SELECT count(*) FROM purged
