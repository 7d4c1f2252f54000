-- The ids of the first rows that are due, in order, and when the next falls due. Each list starts
-- with a scan of the index, so it is long enough for many fetches.
WITH {start}
SELECT
    ARRAY(
        SELECT msg_id FROM (
            SELECT msg_id, vt FROM {table}
            WHERE vt BETWEEN start.reached AND statement_timestamp()
            ORDER BY vt
            FETCH FIRST 16384 ROWS WITH TIES
        ) AS due
        ORDER BY vt, msg_id
        LIMIT 16384
    ),
    (SELECT vt FROM {table} WHERE vt > statement_timestamp() ORDER BY vt LIMIT 1),
    clock_timestamp(),
    start.*
FROM start
