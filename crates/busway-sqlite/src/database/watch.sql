-- When each of these queues next has something to fetch, and then the paused queues with no time.
SELECT value, min(
    coalesce((SELECT 0 FROM busway_messages INDEXED BY busway_by_state
              WHERE queue = value AND state = 0), 1 << 62),
    coalesce((SELECT min(at) FROM busway_messages INDEXED BY busway_by_state
              WHERE queue = value AND state = 1), 1 << 62),
    coalesce((SELECT min(at) FROM busway_messages INDEXED BY busway_by_state
              WHERE queue = value AND state = 2), 1 << 62))
FROM json_each(?1)
UNION ALL
SELECT name, NULL FROM busway_queues WHERE paused
