-- Puts back the rows that shared receivers hold or left, and invalidates their receipts. Expired
-- leases are looked for among the oldest rows only, so that a long queue is not read through.
UPDATE {table} SET vt = enqueued_at, read_ct = read_ct + 1
WHERE read_ct > 0 AND vt > enqueued_at AND (
    vt > statement_timestamp()
    OR msg_id <= (SELECT max(msg_id) FROM (SELECT msg_id FROM {table} ORDER BY msg_id LIMIT 100000) AS oldest)
)
