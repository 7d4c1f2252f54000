SELECT msg_id, enqueued_at, read_ct, message, {headers}
FROM {table} q
WHERE msg_id = ANY ($1)
ORDER BY array_position($1, msg_id)
