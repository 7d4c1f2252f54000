-- The ids of the first $1 rows that are due, in order, and when the next falls due.
SELECT
    ARRAY(
        SELECT msg_id FROM (
            SELECT msg_id, vt FROM {table}
            WHERE vt <= statement_timestamp()
            ORDER BY vt
            FETCH FIRST ($1) ROWS WITH TIES
        ) AS due
        ORDER BY vt, msg_id
        LIMIT $1
    ),
    (SELECT vt FROM {table} WHERE vt > statement_timestamp() ORDER BY vt LIMIT 1),
    clock_timestamp()
