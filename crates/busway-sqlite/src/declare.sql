INSERT OR IGNORE INTO busway_queues (name) VALUES (?1);
INSERT OR IGNORE INTO busway_subscriptions SELECT value, ?1 FROM json_each(?2);
DELETE FROM busway_subscriptions WHERE queue = ?1 AND event IN (SELECT value FROM json_each(?3))
