WITH m AS NOT MATERIALIZED (
    SELECT state, at FROM busway_messages INDEXED BY busway_by_state WHERE queue = ?1)
SELECT
    (SELECT count(*) FROM m WHERE state IN (0, 3))
        + (SELECT count(*) FROM m WHERE state = 2 AND at <= ?2),
    (SELECT count(*) FROM m WHERE state = 1),
    (SELECT count(*) FROM m WHERE state = 2 AND at > ?2),
    (SELECT count(*) FROM m WHERE state = 4),
    (SELECT min(at) FROM (
        SELECT min(at) AS at FROM m WHERE state = 0
        UNION ALL SELECT min(at) FROM m WHERE state = 2 AND at <= ?2))
