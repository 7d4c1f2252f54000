//! A handler that takes `Tx`.

mod a_bad_message_does_not_fail_the_rest_of_its_batch;
mod a_batch_commits_once;
mod a_failed_handler_leaves_no_write_send_or_mark;
mod a_handler_that_ignores_a_failed_statement_fails;
mod a_handlers_cancel_stands_only_if_it_commits;
mod a_jobs_status_commits_with_its_transaction;
mod a_layer_commits_its_own_sends_and_nothing_of_a_failed_call;
mod a_send_inside_a_savepoint_rolls_back_with_it;
mod a_timeout_during_a_query_rolls_back_and_the_retry_commits;
mod an_attempt_cut_short_leaves_no_connection_in_a_transaction;
mod handlers_that_hold_the_whole_pool_hold_up_nothing_else;
mod slow_handlers_leave_another_endpoint_a_transaction;
mod tables_stay_level_under_steady_load;
mod transactions_work_behind_pgbouncer;
mod what_a_layer_sends_around_a_batch_leaves_once;
mod writes_sends_and_mark_commit_once_under_duplicates;

tests! {
    brokers: memory, pgmq; slow: rabbitmq, redis => [
        a_bad_message_does_not_fail_the_rest_of_its_batch,
        a_batch_commits_once,
        a_failed_handler_leaves_no_write_send_or_mark,
        a_handlers_cancel_stands_only_if_it_commits,
        a_jobs_status_commits_with_its_transaction,
        a_layer_commits_its_own_sends_and_nothing_of_a_failed_call,
        a_send_inside_a_savepoint_rolls_back_with_it,
        handlers_that_hold_the_whole_pool_hold_up_nothing_else,
        slow_handlers_leave_another_endpoint_a_transaction,
        what_a_layer_sends_around_a_batch_leaves_once,
        writes_sends_and_mark_commit_once_under_duplicates,
    ]
}

tests! {
    store: memory, pgmq => [
        a_handler_that_ignores_a_failed_statement_fails,
        a_timeout_during_a_query_rolls_back_and_the_retry_commits,
        an_attempt_cut_short_leaves_no_connection_in_a_transaction,
        tables_stay_level_under_steady_load,
    ]
}

tests! {
    pooled: pgbouncer => [
        transactions_work_behind_pgbouncer,
    ]
}
