-- Matching the time stops an old receipt from deleting a new row with its id, as after a failover.
DELETE FROM {table} q
USING unnest($1, $2, $3) AS held (msg_id, enqueued_at, read_ct)
WHERE q.msg_id = ANY ($1) AND (q.msg_id, q.enqueued_at) = (held.msg_id, held.enqueued_at)
