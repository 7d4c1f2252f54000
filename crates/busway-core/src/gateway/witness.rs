//! A hook that sees each message once it is stored.

use std::sync::Arc;

use crate::envelope::{Envelope, header};
use crate::transport::Outgoing;

/// How far a message has come.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    /// The broker has it.
    Sent,
    /// It is in the waiting list.
    Scheduled,
    /// It is written in a transaction, which may yet roll back.
    InTransaction,
}

/// Is given a message's stage, its queue unless it is an event, and the message.
type See = dyn Fn(Stage, Option<&str>, &Envelope) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Witness(pub(crate) Arc<See>);

impl Witness {
    pub(super) fn see(&self, stage: Stage, outgoing: &Outgoing) {
        self.0(stage, outgoing.destination.queue(), &outgoing.envelope);
    }

    pub(super) fn see_waiting(&self, stage: Stage, waiting: &Envelope) {
        self.0(stage, waiting.headers.get(header::DESTINATION), waiting);
    }
}
