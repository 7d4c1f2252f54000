-- Reads the rows with the ids in $1, in that order, until it has $2 bytes.
WITH found AS MATERIALIZED (
    -- Rows are looked up and measured only until the limit is reached.
    SELECT *, row_number() OVER so_far AS nth, sum(bytes) OVER so_far AS total
    FROM unnest($1) WITH ORDINALITY AS listed (id, place), LATERAL (
        SELECT msg_id, enqueued_at, read_ct, message, headers, {bytes} AS bytes FROM {table}
        WHERE msg_id = listed.id
        OFFSET 0
    ) AS stored
    WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
)
SELECT msg_id, enqueued_at, read_ct, message, {headers}, place, total >= $2 AS is_full
FROM found q
LIMIT (SELECT nth FROM found WHERE total >= $2 LIMIT 1)
