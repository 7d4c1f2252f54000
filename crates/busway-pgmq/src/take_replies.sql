DELETE FROM busway.replies
WHERE ctid = ANY (ARRAY(SELECT ctid FROM busway.replies WHERE inbox = $1 LIMIT $2))
RETURNING message, headers
