use async_trait::async_trait;
use uuid::Uuid;

use super::BrokerError;
use crate::envelope::Envelope;

/// Where one bus receives the replies to its requests.
///
/// Replies need not be durable. Nothing of an inbox, and no reply to it, stays in the broker for
/// long once it is dropped or its process has died.
#[async_trait]
pub trait Inbox: Send {
    /// Waits for at least one reply, for as long as it takes. A dead connection must end it with
    /// an error, after which the core opens the same address again.
    async fn receive(&mut self) -> Result<Vec<Envelope>, BrokerError>;
}

/// A reply on its way to an [`Inbox`].
#[derive(Clone, Debug)]
pub struct Reply {
    /// The inbox's address, from the request's `replyto` header.
    pub to: Uuid,
    /// The reply. Its body is JSON.
    pub envelope: Envelope,
}
