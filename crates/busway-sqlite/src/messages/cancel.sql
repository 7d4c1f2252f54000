DELETE FROM busway_messages WHERE id IN (
    SELECT m.id FROM json_each(?2)
    CROSS JOIN busway_messages AS m INDEXED BY busway_by_key ON queue = ?1 AND m.key = value)
RETURNING key
