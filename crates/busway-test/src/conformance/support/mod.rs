//! What the scenarios share.

mod envelopes;
mod log;
mod messages;
mod probe;
mod queue;
mod reader;
mod rig;
mod spy;
mod store_rig;
mod time;

pub(super) use rig::Rig;
#[cfg(test)]
pub(super) use rig::tapped_at_inbox;
pub(super) use store_rig::StoreRig;
pub(super) use time::PATIENCE;

pub(super) mod prelude {
    pub(crate) use std::collections::{BTreeMap, BTreeSet};
    pub(crate) use std::time::{Duration, SystemTime};

    pub(crate) use busway::ClaimState::{Busy, Claimed, Done};
    pub(crate) use busway::envelope::{MAX_BODY_BYTES, MAX_DELAY, MAX_HEADER_BYTES};
    pub(crate) use busway::prelude::*;
    pub(crate) use busway::store::Answer::{Absent, Found, Made};
    pub(crate) use busway::store::{
        Changes, Peek, Record, RecordChange, RecordKey, Scan, TimedChange, TimedEntry,
    };
    pub(crate) use busway::transport::{
        Accepted, Access, BrokerErrorKind, Destination, Due, Finding, Outcome, QueueSpec,
        ReceiverOptions, Remedy, Settlement, Setup,
    };
    pub(crate) use busway::{DeadReason, Envelope, Message, header};
    pub(crate) use futures_util::future::try_join_all;
    pub(crate) use tokio::time::{Instant, sleep, timeout};
    pub(crate) use tokio::try_join;

    pub(crate) use super::envelopes::*;
    pub(crate) use super::log::Log;
    pub(crate) use super::messages::*;
    pub(crate) use super::probe::*;
    pub(crate) use super::queue::read_to_end;
    pub(crate) use super::reader::Reader;
    pub(crate) use super::rig::Rig;
    pub(crate) use super::spy::Seen;
    pub(crate) use super::store_rig::MarkAction::{Claim, Complete, Free};
    pub(crate) use super::store_rig::*;
    pub(crate) use super::time::*;
    pub(crate) use crate::conformance::run::Verdict;
}
