//! What a bus promises once it has a store.

mod a_claim_in_progress_never_justifies_an_acknowledgement;
mod a_handler_can_schedule_and_cancel;
mod a_mark_is_forgotten_after_its_retention;
mod an_edited_schedule_first_fires_at_its_next_tick;
mod an_idempotent_endpoint_completes_an_id_once;
mod another_process_can_cancel_a_keyed_message;
mod buses_that_share_a_store_relay_only_their_own_messages;
mod cancel_says_truthfully_who_won_at_the_due_instant;
mod each_tick_fires_once_across_replicas;
mod marks_are_kept_for_each_endpoint_and_handler;
mod messages_with_one_idempotency_key_are_handled_once;
mod of_the_ticks_missed_while_down_only_the_latest_fires;
mod only_success_writes_a_mark;
mod only_the_newest_message_under_a_key_fires;
mod what_a_replaced_broker_left_in_the_store_is_named_and_adopted;
mod what_handlers_send_is_new_unless_their_message_is_a_repeat;

group! {
    stored_bus, __stored_bus_tests, Rig:
    a_claim_in_progress_never_justifies_an_acknowledgement,
    a_handler_can_schedule_and_cancel,
    a_mark_is_forgotten_after_its_retention,
    an_edited_schedule_first_fires_at_its_next_tick,
    an_idempotent_endpoint_completes_an_id_once,
    another_process_can_cancel_a_keyed_message,
    buses_that_share_a_store_relay_only_their_own_messages,
    cancel_says_truthfully_who_won_at_the_due_instant,
    each_tick_fires_once_across_replicas,
    marks_are_kept_for_each_endpoint_and_handler,
    messages_with_one_idempotency_key_are_handled_once,
    of_the_ticks_missed_while_down_only_the_latest_fires,
    only_success_writes_a_mark,
    only_the_newest_message_under_a_key_fires,
    what_a_replaced_broker_left_in_the_store_is_named_and_adopted,
    what_handlers_send_is_new_unless_their_message_is_a_repeat,
}
