use std::time::Duration;

use uuid::Uuid;

/// A change to the mark of one message for one handler.
#[derive(Clone, Copy, Debug)]
pub struct MarkChange {
    /// A hash of the endpoint, the handler and the message's id or idempotency key.
    pub key: Uuid,
    /// The attempt that makes the change.
    pub owner: Uuid,
    /// The change.
    pub action: MarkAction,
}

/// What an attempt does to a mark. A claim or mark that has run out counts as absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkAction {
    /// Claims an absent mark for this long, or renews the owner's own claim.
    Claim(Duration),
    /// Records success and keeps that for this long, whoever has the claim by now.
    Complete(Duration),
    /// Removes the owner's own claim, and nothing else.
    Free,
}

/// A mark, as an attempt finds it after its change. The answer to `Free` is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkState {
    /// This attempt has the claim.
    Claimed,
    /// Another attempt has the claim.
    Busy,
    /// The message has been handled.
    Done,
}
