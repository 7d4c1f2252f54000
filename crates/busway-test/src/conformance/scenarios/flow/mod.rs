//! Fairness, limits by key, priorities, debouncing, unique commands and schedules made at run time.

mod a_concurrency_limit_holds_across_workers_and_can_depend_on_the_key;
mod a_deploy_that_removes_a_limit_strands_nothing;
mod a_quiet_key_does_not_wait_behind_a_flood;
mod a_rate_holds_across_workers_and_costs_no_attempt;
mod a_retry_and_a_replay_keep_their_priority;
mod a_retry_holds_up_no_other_message_of_its_key;
mod a_schedule_can_be_made_changed_and_removed_at_run_time;
mod a_unique_command_is_dropped_only_while_another_waits;
mod an_open_circuit_holds_back_only_its_key;
mod an_operator_can_pause_peek_at_and_purge_one_key;
mod higher_priorities_go_first_and_low_is_not_starved;
mod of_a_debounced_burst_only_the_last_arrives;

group! {
    flow, __flow_tests, Rig:
    a_concurrency_limit_holds_across_workers_and_can_depend_on_the_key,
    a_deploy_that_removes_a_limit_strands_nothing,
    a_quiet_key_does_not_wait_behind_a_flood,
    a_rate_holds_across_workers_and_costs_no_attempt,
    a_retry_and_a_replay_keep_their_priority,
    a_retry_holds_up_no_other_message_of_its_key,
    a_schedule_can_be_made_changed_and_removed_at_run_time,
    a_unique_command_is_dropped_only_while_another_waits,
    an_open_circuit_holds_back_only_its_key,
    an_operator_can_pause_peek_at_and_purge_one_key,
    higher_priorities_go_first_and_low_is_not_starved,
    of_a_debounced_burst_only_the_last_arrives,
}
