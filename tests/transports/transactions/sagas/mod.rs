//! Sagas, on both stores that have them.

mod a_busy_instance_holds_up_no_other;
mod a_failed_step_changes_neither_state_nor_timeouts;
mod a_handler_can_say_what_a_late_message_does;
mod a_saga_keeps_compensations_of_any_type_across_a_restart;
mod a_timeout_can_be_replaced_or_cancelled;
mod a_timeout_that_has_left_for_the_broker_can_still_be_taken_back;
mod an_early_step_retries_and_a_late_one_revives_nothing;
mod an_update_that_races_the_finish_is_counted_or_late;
mod racing_starters_make_one_instance_and_no_update_is_lost;
mod state_with_a_nul_comes_back_equal_and_a_key_with_one_is_refused;

tests! {
    brokers: pgmq, memory_alone; slow: memory, rabbitmq, redis => [
        a_busy_instance_holds_up_no_other,
        a_failed_step_changes_neither_state_nor_timeouts,
        a_handler_can_say_what_a_late_message_does,
        a_saga_keeps_compensations_of_any_type_across_a_restart,
        a_timeout_can_be_replaced_or_cancelled,
        a_timeout_that_has_left_for_the_broker_can_still_be_taken_back,
        an_early_step_retries_and_a_late_one_revives_nothing,
        an_update_that_races_the_finish_is_counted_or_late,
        racing_starters_make_one_instance_and_no_update_is_lost,
        state_with_a_nul_comes_back_equal_and_a_key_with_one_is_refused,
    ]
}
