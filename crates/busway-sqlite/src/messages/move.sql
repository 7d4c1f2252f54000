-- New ids put the messages at the ends of their groups. One whose key is taken is dropped.
INSERT OR IGNORE INTO busway_messages (queue, state, due, at, turn, deliveries, key, grp, headers, body)
SELECT ?2, CASE WHEN grp NOT NULL THEN 3 WHEN state = 1 THEN 0 ELSE state END,
    due, due, ?3, deliveries, m.key, grp, headers, body
FROM json_each(?1) CROSS JOIN busway_messages AS m ON m.id = value;

DELETE FROM busway_messages WHERE id IN (SELECT value FROM json_each(?1))
