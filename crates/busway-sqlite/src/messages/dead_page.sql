SELECT headers, body, id, turn, deliveries, at FROM busway_messages INDEXED BY busway_by_state
WHERE queue = ?1 AND state = 4 AND at BETWEEN ?3 AND ?5 AND (at > ?3 OR id > ?4)
ORDER BY at, id LIMIT ?2 + 0
