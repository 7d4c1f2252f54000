UPDATE busway_messages SET state = 0, at = due, turn = turn + 1, deliveries = max(deliveries - 1, 0)
WHERE id IN (SELECT id FROM current)
