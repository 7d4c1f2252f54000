DELETE FROM busway_records WHERE key IN (
    SELECT key FROM busway_records INDEXED BY busway_by_sweep WHERE sweep <= ?1 LIMIT 2000);
DELETE FROM busway_messages WHERE id IN (
    SELECT id FROM busway_messages INDEXED BY busway_by_state
    WHERE queue > 'reply:' AND queue < 'reply;' AND at <= ?2 LIMIT 2000)
