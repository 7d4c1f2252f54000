SELECT EXISTS (SELECT 1 FROM busway_records INDEXED BY busway_by_sweep WHERE sweep <= ?1)
    OR EXISTS (SELECT 1 FROM busway_messages INDEXED BY busway_by_state
               WHERE queue > 'reply:' AND queue < 'reply;' AND at <= ?2)
