//! What cannot start.

mod a_saga_needs_a_store_with_transactions;
mod tx_needs_postgres_as_the_store;

tests! {
    of_tx: memory_alone, rabbitmq_alone, redis_alone => [
        tx_needs_postgres_as_the_store,
    ]
}

tests! {
    of_a_saga: rabbitmq_alone, redis_alone => [
        a_saga_needs_a_store_with_transactions,
    ]
}
