SELECT max((SELECT CAST(max(at) AS INTEGER) FROM busway_messages INDEXED BY busway_by_state
            WHERE queue = value AND state = 0))
FROM json_each(?1)
