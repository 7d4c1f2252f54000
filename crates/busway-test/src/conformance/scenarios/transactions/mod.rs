//! What a store with transactions promises besides, checked without a bus.

mod a_connection_of_another_type_is_refused;
mod every_kind_of_change_takes_effect_only_with_the_commit;
mod of_transactions_that_write_one_absent_record_exactly_one_does;
mod the_stalest_records_are_listed_in_one_scope_or_all;
mod transactions_that_read_one_record_take_turns;

group! {
    transactions, __transactions_tests, StoreRig:
    a_connection_of_another_type_is_refused,
    every_kind_of_change_takes_effect_only_with_the_commit,
    of_transactions_that_write_one_absent_record_exactly_one_does,
    the_stalest_records_are_listed_in_one_scope_or_all,
    transactions_that_read_one_record_take_turns,
}
