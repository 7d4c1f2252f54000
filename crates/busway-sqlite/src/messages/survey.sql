UPDATE busway_messages SET state = 0 WHERE id IN (
    SELECT id FROM busway_messages INDEXED BY busway_by_state
    WHERE queue = ?1 AND state = 2 AND at <= ?3 ORDER BY at, id LIMIT ?2 + 0);

-- One row of JSON crosses from sqlx's thread far more cheaply than a row for each message.
SELECT format('[%s,%s]',
    (SELECT json_group_array(json_array(id, turn)) FROM busway_messages INDEXED BY busway_by_state
     WHERE queue = ?1 AND state = 1 AND at <= ?4),
    (SELECT json_group_array(size) FROM (
        SELECT octet_length(headers) + octet_length(body) AS size
        FROM busway_messages INDEXED BY busway_by_state
        WHERE queue = ?1 AND state = 0 ORDER BY at, id LIMIT ?2 + 0)))
