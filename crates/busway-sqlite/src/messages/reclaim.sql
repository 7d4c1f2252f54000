-- Each value is an id, and the end of its renewed lease if it has one.
UPDATE busway_messages
SET state = until NOT NULL, at = coalesce(until, due), turn = turn + (until IS NULL)
FROM (SELECT value ->> 0 AS held, value ->> 1 AS until FROM json_each(?1))
WHERE id = held AND id IN (SELECT value ->> 0 FROM json_each(?1))
