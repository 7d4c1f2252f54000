UPDATE busway_messages
SET state = 2, due = ?2, at = ?2, turn = turn + 1, headers = json_patch(headers, ?3)
WHERE id IN (SELECT id FROM current)
