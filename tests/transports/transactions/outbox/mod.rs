//! Sending and cancelling inside the application's own transaction.

mod a_broker_in_memory_takes_over_what_its_last_run_scheduled;
mod a_cancel_in_a_transaction_stands_only_if_it_commits;
mod a_delay_set_late_in_a_long_transaction_is_never_early;
mod a_message_that_can_never_be_sent_is_parked_and_blocks_nothing;
mod a_transaction_on_another_database_is_refused;
mod an_open_transaction_neither_hides_nor_holds_up_a_later_one;
mod an_outage_parks_nothing;
mod debounced_and_unique_sends_stand_only_if_they_commit;
mod two_hundred_open_transactions_do_not_wait_for_each_other;
mod what_a_transaction_sends_leaves_only_if_it_commits;
mod what_was_committed_is_sent_after_a_restart;

tests! {
    brokers: memory, pgmq; slow: rabbitmq, redis => [
        a_cancel_in_a_transaction_stands_only_if_it_commits,
        a_delay_set_late_in_a_long_transaction_is_never_early,
        a_message_that_can_never_be_sent_is_parked_and_blocks_nothing,
        a_transaction_on_another_database_is_refused,
        an_open_transaction_neither_hides_nor_holds_up_a_later_one,
        debounced_and_unique_sends_stand_only_if_they_commit,
        what_a_transaction_sends_leaves_only_if_it_commits,
        what_was_committed_is_sent_after_a_restart,
    ]
}

tests! {
    store: memory, pgmq => [
        two_hundred_open_transactions_do_not_wait_for_each_other,
    ]
}

// On pgmq a transaction sends straight into the queues, so there is no relay for an outage to stop.
tests! {
    relayed: memory, rabbitmq, redis => [
        an_outage_parks_nothing,
    ]
}
tests! {
    restart: memory => [
        a_broker_in_memory_takes_over_what_its_last_run_scheduled,
    ]
}
