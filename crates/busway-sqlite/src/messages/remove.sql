DELETE FROM busway_messages WHERE id IN (SELECT id FROM current)
