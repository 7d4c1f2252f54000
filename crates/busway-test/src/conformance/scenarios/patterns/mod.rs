//! Requests, batches, order by key, circuit breakers, renamed messages, pausing and packing.

mod a_batch_is_handed_over_when_it_is_full_or_its_window_ends;
mod a_final_failure_reaches_the_caller;
mod a_pack_that_was_held_in_crashes_is_split;
mod a_paused_endpoint_leaves_its_messages_waiting;
mod a_paused_ordered_endpoint_leaves_its_backlog_in_the_broker;
mod a_postponed_message_keeps_its_count_of_crashes;
mod a_renamed_event_is_heard_under_each_of_its_names;
mod a_retry_holds_back_only_its_key_and_a_dead_letter_frees_it;
mod a_run_of_bad_messages_does_not_keep_a_circuit_open;
mod a_sole_receiver_begins_with_what_the_last_one_left;
mod a_stopping_worker_hands_back_only_the_rest_of_a_pack;
mod an_open_circuit_burns_no_ladder;
mod each_message_of_a_pack_has_its_own_fate;
mod each_request_gets_its_own_reply;
mod late_replies_and_dead_callers_leave_nothing_behind;
mod messages_of_one_key_run_in_order_across_workers_and_retries;
mod one_bad_message_does_not_fail_its_batch;
mod order_holds_through_a_crash;
mod what_is_in_lines_runs_after_order_is_turned_off;

group! {
    patterns, __patterns_tests, Rig:
    a_batch_is_handed_over_when_it_is_full_or_its_window_ends,
    a_final_failure_reaches_the_caller,
    a_pack_that_was_held_in_crashes_is_split,
    a_paused_endpoint_leaves_its_messages_waiting,
    a_paused_ordered_endpoint_leaves_its_backlog_in_the_broker,
    a_postponed_message_keeps_its_count_of_crashes,
    a_renamed_event_is_heard_under_each_of_its_names,
    a_retry_holds_back_only_its_key_and_a_dead_letter_frees_it,
    a_run_of_bad_messages_does_not_keep_a_circuit_open,
    a_sole_receiver_begins_with_what_the_last_one_left,
    a_stopping_worker_hands_back_only_the_rest_of_a_pack,
    an_open_circuit_burns_no_ladder,
    each_message_of_a_pack_has_its_own_fate,
    each_request_gets_its_own_reply,
    late_replies_and_dead_callers_leave_nothing_behind,
    messages_of_one_key_run_in_order_across_workers_and_retries,
    one_bad_message_does_not_fail_its_batch,
    order_holds_through_a_crash,
    what_is_in_lines_runs_after_order_is_turned_off,
}
