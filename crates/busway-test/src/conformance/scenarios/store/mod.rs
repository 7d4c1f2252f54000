//! What the `Store` trait promises, checked without a bus.

mod a_batch_of_marks_is_answered_in_order;
mod a_batch_of_waiting_changes_is_answered_in_order;
mod a_claim_keeps_others_out_until_its_owner_frees_it;
mod a_claim_runs_out_unless_it_is_renewed;
mod a_fetched_message_has_given_up_its_key;
mod a_mark_is_kept_for_its_retention;
mod a_message_is_cancelled_or_relayed_and_never_both;
mod a_message_that_a_dead_relay_held_goes_to_another;
mod a_purge_takes_only_what_has_run_out;
mod a_refused_message_is_retried_parked_and_replayed;
mod a_tick_adds_its_message_once;
mod a_waiting_message_comes_back_exactly;
mod a_waiting_message_wakes_the_relay_and_is_never_early;
mod adding_under_a_key_replaces_what_had_it;
mod each_bus_has_a_waiting_list_of_its_own;
mod many_processes_can_prepare_at_once;
mod of_racing_claims_exactly_one_wins;
mod scheduled_messages_are_listed_soonest_first;
mod success_is_recorded_whoever_has_the_claim;
mod the_name_of_a_schedule_is_not_a_key;

group! {
    store, __store_tests, StoreRig:
    a_batch_of_marks_is_answered_in_order,
    a_batch_of_waiting_changes_is_answered_in_order,
    a_claim_keeps_others_out_until_its_owner_frees_it,
    a_claim_runs_out_unless_it_is_renewed,
    a_fetched_message_has_given_up_its_key,
    a_mark_is_kept_for_its_retention,
    a_message_is_cancelled_or_relayed_and_never_both,
    a_message_that_a_dead_relay_held_goes_to_another,
    a_purge_takes_only_what_has_run_out,
    a_refused_message_is_retried_parked_and_replayed,
    a_tick_adds_its_message_once,
    a_waiting_message_comes_back_exactly,
    a_waiting_message_wakes_the_relay_and_is_never_early,
    adding_under_a_key_replaces_what_had_it,
    each_bus_has_a_waiting_list_of_its_own,
    many_processes_can_prepare_at_once,
    of_racing_claims_exactly_one_wins,
    scheduled_messages_are_listed_soonest_first,
    success_is_recorded_whoever_has_the_claim,
    the_name_of_a_schedule_is_not_a_key,
}
