-- Leases for $4 up to $3 rows that fell due at $2 or later. The row with no id sums up what is
-- left: when the next falls due, looking $5 ahead, and whether any was passed over as locked.
WITH due AS MATERIALIZED (
    SELECT msg_id, vt FROM {table}
    WHERE {ours} AND vt BETWEEN $2 AND statement_timestamp()
    ORDER BY vt
    LIMIT $3
    FOR UPDATE SKIP LOCKED
), taken AS (
    UPDATE {table} q
    SET vt = statement_timestamp() + $4, read_ct = read_ct + 1 {, drop key}
    FROM due
    WHERE q.msg_id = ANY (ARRAY(SELECT msg_id FROM due)) AND q.msg_id = due.msg_id
    RETURNING q.msg_id, q.enqueued_at, q.read_ct, q.message, {headers}, due.vt
)
SELECT *, NULL::timestamptz AS next_due, NULL::boolean AS passed_over, NULL::timestamptz AS clock
FROM taken
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, statement_timestamp(),
    (
        SELECT vt FROM {table}
        WHERE {ours} AND vt > statement_timestamp() AND vt <= statement_timestamp() + $5
        ORDER BY vt
        LIMIT 1
    ),
    EXISTS (
        SELECT FROM {table}
        WHERE {ours} AND vt BETWEEN $2 AND statement_timestamp()
        OFFSET (SELECT count(*) FROM due)
    ),
    clock_timestamp()
WHERE (SELECT count(*) FROM due) < $3
