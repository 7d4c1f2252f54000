//! For brokers where a message that is not renewed goes to another worker.

mod a_lapsed_message_comes_back_while_new_ones_keep_arriving;
mod a_message_comes_back_when_its_lease_runs_out_and_no_sooner;
mod a_receipt_is_stale_even_when_the_same_receiver_took_the_message_again;
mod a_stale_receipt_cannot_renew_release_retry_or_dead_letter;
mod renewing_starts_a_lease_afresh_and_counts_no_delivery;

group! {
    leases, __leases_tests, Rig:
    a_lapsed_message_comes_back_while_new_ones_keep_arriving,
    a_message_comes_back_when_its_lease_runs_out_and_no_sooner,
    a_receipt_is_stale_even_when_the_same_receiver_took_the_message_again,
    a_stale_receipt_cannot_renew_release_retry_or_dead_letter,
    renewing_starts_a_lease_afresh_and_counts_no_delivery,
}
