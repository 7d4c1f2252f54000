-- Leases for $4 the rows that fell due at $2 or later, until it has $3 of them or $6 bytes.
--
-- The row with no id is a summary. If the batch is not full, it says whether a locked row was
-- skipped, and when the next falls due, looking $5 ahead. Its timestamps give each scan's cost.
WITH candidates AS MATERIALIZED (
    -- Rows are locked and measured only as `batch` reads them, and that stops at the limit.
    SELECT *, row_number() OVER so_far AS nth, sum(bytes) OVER so_far AS total
    FROM (
        SELECT ctid, msg_id, vt, {bytes} AS bytes FROM {table}
        WHERE {ours} AND vt BETWEEN $2 AND statement_timestamp()
        ORDER BY vt
        LIMIT $3
        FOR UPDATE SKIP LOCKED
    ) AS locked
    WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
), batch AS MATERIALIZED (
    SELECT (SELECT nth FROM candidates WHERE total >= $6 OR nth = $3 LIMIT 1) AS full_at,
        clock_timestamp() AS scanned_at
), due AS MATERIALIZED (
    SELECT ctid, msg_id, vt FROM candidates LIMIT (SELECT full_at FROM batch)
), taken AS (
    UPDATE {table} q
    SET vt = statement_timestamp() + $4, read_ct = read_ct + 1 {, drop key}
    FROM due
    WHERE q.ctid = ANY (ARRAY(SELECT ctid FROM due)) AND q.msg_id + 0 = due.msg_id
    RETURNING q.msg_id, q.enqueued_at, q.read_ct, q.message, {headers}, due.vt
)
SELECT *, NULL::boolean AS is_full, NULL::timestamptz AS scanned_at, NULL::boolean AS passed_over,
    NULL::timestamptz AS looking_at, NULL::timestamptz AS next_due, NULL::timestamptz AS clock
FROM taken
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, statement_timestamp(), full_at IS NOT NULL, scanned_at,
    full_at IS NULL AND EXISTS (
        SELECT FROM {table}
        WHERE {ours} AND vt BETWEEN $2 AND statement_timestamp()
        OFFSET (SELECT count(*) FROM taken)
    ),
    clock_timestamp(),
    (
        SELECT vt FROM {table}
        WHERE full_at IS NULL AND {ours}
            AND vt > statement_timestamp() AND vt <= statement_timestamp() + $5
        ORDER BY vt
        LIMIT 1
    ),
    clock_timestamp()
FROM batch
