-- It starts at the back, so that no message becomes the first on its way out.
DELETE FROM busway_messages
WHERE (state = 3 OR state = 2 AND at > ?3) AND id IN (
    SELECT id FROM busway_messages INDEXED BY busway_by_group
    WHERE queue = ?1 AND grp = ?2 ORDER BY rank DESC, id DESC LIMIT 10000)
