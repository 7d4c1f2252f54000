-- It jumps from each name to the next in the index, and so reads one entry for each.
WITH RECURSIVE names (name) AS (
    SELECT min(queue) FROM busway_messages
    UNION ALL
    SELECT (SELECT min(queue) FROM busway_messages WHERE queue > name) FROM names WHERE name NOT NULL)
SELECT CAST(name AS TEXT) FROM names WHERE name NOT NULL
