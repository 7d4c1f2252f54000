UPDATE {table} q
SET vt = statement_timestamp() + $4
FROM unnest($1, $2, $3) WITH ORDINALITY AS held (msg_id, enqueued_at, read_ct, place)
WHERE q.msg_id = ANY ($1)
    AND (q.msg_id, q.enqueued_at, q.read_ct) = (held.msg_id, held.enqueued_at, held.read_ct)
RETURNING held.place
