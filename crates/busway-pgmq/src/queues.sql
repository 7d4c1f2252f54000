SELECT queue, array_remove(array_agg(event ORDER BY event), NULL)
FROM busway.queues LEFT JOIN busway.subscriptions USING (queue)
WHERE busway.queue_table(queue) IS NOT NULL
GROUP BY queue
ORDER BY queue
