UPDATE busway_messages
SET state = 1, at = ?4, turn = turn + 1, deliveries = deliveries + 1, key = NULL
WHERE id IN (SELECT id FROM busway_messages INDEXED BY busway_by_state
             WHERE queue = ?1 AND state = 0 ORDER BY at, id LIMIT ?2 + 0)
