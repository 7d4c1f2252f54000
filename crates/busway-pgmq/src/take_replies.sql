DELETE FROM busway.replies
WHERE ctid = ANY (ARRAY(SELECT ctid FROM busway.replies WHERE inbox = $1::uuid LIMIT $2))
RETURNING message, headers
