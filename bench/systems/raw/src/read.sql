UPDATE {table} SET vt = now() + interval '30 seconds', read_ct = read_ct + 1
WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {table} WHERE vt <= now() ORDER BY vt LIMIT $1 FOR UPDATE SKIP LOCKED
))
RETURNING msg_id, message::text
