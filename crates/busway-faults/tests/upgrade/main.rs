//! Today's Busway beside the released one, on each broker and store.
//!
//! Both run the program in `src/bin/upgrade-peer`. Run `scripts/released` first, which makes its
//! released build.
#![cfg(test)]

#[path = "../../src/bin/upgrade-peer/protocol.rs"]
mod protocol;
mod remains;
#[allow(dead_code, reason = "the fault tests use the rest")]
#[path = "../faults/support/sandbox.rs"]
mod sandbox;
mod support;
mod with_the_release;
