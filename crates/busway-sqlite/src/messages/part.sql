-- Makes a group's first message and up to ?6 more into groups of their own, if ?4 is that first.
UPDATE busway_messages
SET grp = char(1) || id || ' ' || ?3,
    state = iif(state = 3, iif(due > ?3, 2, 0), state),
    at = iif(state = 3, max(due, ?3), at)
WHERE id IN (SELECT id FROM busway_messages INDEXED BY busway_by_group
             WHERE queue = ?1 AND grp = ?2 ORDER BY rank, id LIMIT ?6 + 1)
    AND EXISTS (SELECT 1 FROM busway_messages WHERE id = ?4 AND turn = ?5 AND grp = ?2)
