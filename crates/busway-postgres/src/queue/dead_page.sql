SELECT msg_id, enqueued_at, 0, message, {headers}
FROM {dead} q
WHERE {ours} AND msg_id > $2 AND msg_id <= $3
ORDER BY msg_id
LIMIT $4
