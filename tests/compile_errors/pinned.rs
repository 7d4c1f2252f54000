//! Pins what the compiler says about common mistakes.

/// After a change, run this with `TRYBUILD=overwrite`, and read each message as a newcomer would.
#[test]
fn mistakes_are_compile_errors_that_say_what_to_do() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
