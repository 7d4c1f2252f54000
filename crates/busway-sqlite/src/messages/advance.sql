-- The message goes to the end of the queue, so that groups take turns.
UPDATE busway_messages SET state = iif(due > ?3, 2, 0), at = max(due, ?3)
WHERE state = 3 AND id IN (
    SELECT (SELECT id FROM busway_messages INDEXED BY busway_by_group
            WHERE queue = ?1 AND grp = value ORDER BY rank, id LIMIT 1)
    FROM json_each(?2))
