UPDATE busway_messages SET state = 0, due = ?3, at = ?3
WHERE state = 2 AND id = (SELECT id FROM busway_messages INDEXED BY busway_by_group
                          WHERE queue = ?1 AND grp = ?2 ORDER BY rank, id LIMIT 1)
