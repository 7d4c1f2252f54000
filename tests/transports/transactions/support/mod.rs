//! What the scenarios share.

pub(super) mod counter;
mod gate;
#[path = "../../../../crates/busway-test/src/conformance/support/log.rs"]
mod log;
mod messages;
pub(super) mod outage;
pub(super) mod pooler;
mod rig;
#[allow(dead_code, reason = "the conformance suites use the rest")]
#[path = "../../../../crates/busway-test/src/conformance/support/time.rs"]
mod time;

pub(super) mod prelude {
    pub(crate) use std::time::SystemTime;

    pub(crate) use busway::prelude::*;
    pub(crate) use busway::{header, sqlx};
    pub(crate) use futures_util::future::try_join_all;
    pub(crate) use tokio::time::sleep;

    pub(crate) use super::gate::Gate;
    pub(crate) use super::log::Log;
    pub(crate) use super::messages::*;
    pub(crate) use super::rig::{End, OwnStore, Rig};
    pub(crate) use super::time::*;

    pub(crate) type Verdict = Result<(), busway_test::conformance::Failure>;
}
