-- Each value is an id, a turn, a delay that is null for a dead letter, and the headers to set.
INSERT INTO busway_messages (queue, state, due, at, turn, grp, rank, headers, body)
SELECT queue,
    CASE WHEN value ->> 2 IS NULL THEN 4 WHEN grp IS NULL THEN 2 ELSE 3 END,
    ?2 + coalesce(value ->> 2, 0),
    ?2 + coalesce(value ->> 2, 0),
    ?2,
    iif(value ->> 2 IS NULL, NULL, grp),
    rank - 1,
    json_patch(iif(json_valid(headers), headers, '{}'), value ->> 3),
    body
FROM json_each(?1) CROSS JOIN busway_messages AS m ON m.id = value ->> 0 AND m.turn = value ->> 1
