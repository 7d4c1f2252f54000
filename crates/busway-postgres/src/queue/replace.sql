-- Swaps held rows for their successors. A released row is copied too: under its new id it can
-- take back its read count, and no old receipt will match it.
WITH successor AS (
    SELECT * FROM unnest($1, $2, $3, $4, $5, $6) WITH ORDINALITY
        AS s (msg_id, enqueued_at, read_ct, fate, delay, stamp, place)
), gone AS (
    DELETE FROM {table} q
    WHERE msg_id = ANY ($1)
        AND (msg_id, enqueued_at, read_ct) IN (SELECT msg_id, enqueued_at, read_ct FROM successor)
    RETURNING {bus,} msg_id, enqueued_at, read_ct, message, {headers} AS headers
), copy AS (
    SELECT {bus,} fate, delay, enqueued_at, read_ct, message, headers || stamp AS headers
    FROM gone JOIN successor USING (msg_id, enqueued_at, read_ct)
    ORDER BY place
), dead AS (
    INSERT INTO {dead} ({bus,} vt, message, headers)
    SELECT {bus,} clock_timestamp(), message, headers FROM copy WHERE fate = 'dead'
)
INSERT INTO {table} ({bus,} enqueued_at, vt, read_ct, message, headers)
SELECT {bus,}
    CASE fate WHEN 'release' THEN enqueued_at ELSE now() END,
    CASE fate WHEN 'release' THEN least(enqueued_at, now()) ELSE clock_timestamp() + delay END,
    CASE fate WHEN 'release' THEN read_ct - 1 ELSE 0 END,
    message, headers
FROM copy
WHERE fate <> 'dead'
