//! What the `Store` trait promises, checked without a bus.

mod a_batch_of_marks_is_answered_in_order;
mod a_batch_of_waiting_changes_is_answered_in_order;
mod a_claim_keeps_others_out_until_its_owner_frees_it;
mod a_claim_runs_out_unless_it_is_renewed;
mod a_fetched_message_has_given_up_its_key;
mod a_group_can_be_counted_woken_and_cleared;
mod a_lost_lease_cannot_finish_the_first_of_a_group;
mod a_mark_is_kept_for_its_retention;
mod a_message_is_cancelled_or_relayed_and_never_both;
mod a_message_that_a_dead_relay_held_goes_to_another;
mod a_named_record_comes_back_exactly_and_shares_its_key_with_no_other;
mod a_named_record_lasts_as_its_latest_write_says;
mod a_refused_message_is_retried_parked_and_replayed;
mod a_scan_pages_through_the_live_records_of_one_scope;
mod a_waiting_message_comes_back_exactly;
mod a_waiting_message_wakes_the_relay_and_is_never_early;
mod a_write_is_made_only_over_the_version_that_it_expects;
mod adding_under_a_key_replaces_what_had_it;
mod advancing_a_group_lets_its_next_entries_out;
mod each_bus_has_a_waiting_list_of_its_own;
mod many_processes_can_prepare_at_once;
mod moved_messages_keep_their_keys_times_and_order;
mod of_racing_claims_exactly_one_wins;
mod of_racing_guarded_entries_exactly_one_is_added;
mod only_the_first_of_each_group_can_be_fetched;
mod racing_writes_lose_no_update;
mod scheduled_messages_are_listed_soonest_first;
mod success_is_recorded_whoever_has_the_claim;
mod successors_keep_their_place_in_the_group;

group! {
    store, __store_tests, StoreRig:
    a_batch_of_marks_is_answered_in_order,
    a_batch_of_waiting_changes_is_answered_in_order,
    a_claim_keeps_others_out_until_its_owner_frees_it,
    a_claim_runs_out_unless_it_is_renewed,
    a_fetched_message_has_given_up_its_key,
    a_group_can_be_counted_woken_and_cleared,
    a_lost_lease_cannot_finish_the_first_of_a_group,
    a_mark_is_kept_for_its_retention,
    a_message_is_cancelled_or_relayed_and_never_both,
    a_message_that_a_dead_relay_held_goes_to_another,
    a_named_record_comes_back_exactly_and_shares_its_key_with_no_other,
    a_named_record_lasts_as_its_latest_write_says,
    a_refused_message_is_retried_parked_and_replayed,
    a_scan_pages_through_the_live_records_of_one_scope,
    a_waiting_message_comes_back_exactly,
    a_waiting_message_wakes_the_relay_and_is_never_early,
    a_write_is_made_only_over_the_version_that_it_expects,
    adding_under_a_key_replaces_what_had_it,
    advancing_a_group_lets_its_next_entries_out,
    each_bus_has_a_waiting_list_of_its_own,
    many_processes_can_prepare_at_once,
    moved_messages_keep_their_keys_times_and_order,
    of_racing_claims_exactly_one_wins,
    of_racing_guarded_entries_exactly_one_is_added,
    only_the_first_of_each_group_can_be_fetched,
    racing_writes_lose_no_update,
    scheduled_messages_are_listed_soonest_first,
    success_is_recorded_whoever_has_the_claim,
    successors_keep_their_place_in_the_group,
}
