-- Names the broker if it has no name. A subscription outlives its queue, and would fail every
-- publish, so such a queue is made again.
WITH named AS (
    INSERT INTO busway.identity (name) VALUES ($1) ON CONFLICT DO NOTHING
)
SELECT busway.declare_queue(queue)
FROM (SELECT DISTINCT queue FROM busway.subscriptions ORDER BY queue) AS subscribed
WHERE busway.queue_table(queue) IS NULL
