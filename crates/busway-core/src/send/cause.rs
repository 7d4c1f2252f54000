use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use uuid::Uuid;

use super::PendingSends;
use crate::envelope::{Envelope, Headers, header};
use crate::error::Error;
use crate::extensions::Extensions;
use crate::transport::Destination;

/// The attempt that a message is sent from.
pub(crate) struct Cause<'a> {
    pub(crate) incoming: &'a Envelope,
    pub(crate) endpoint: &'a str,
    /// The handler's identity, which the ids of outgoing messages derive from.
    pub(crate) handler: Uuid,
    pub(crate) pending: &'a PendingSends,
    /// The pending sends of the whole attempt, which differ from `pending` inside a layer's call.
    pub(crate) outermost: &'a PendingSends,
    pub(crate) extensions: &'a OnceLock<Arc<Extensions>>,
    /// Whether the attempt ends in a commit.
    pub(crate) transactional: bool,
}

impl Cause<'_> {
    /// Writes the id of an outgoing message, and the headers that link it to the incoming one.
    pub(super) fn identify(
        &self,
        name: &str,
        destination: &Destination,
        headers: &mut Headers,
    ) -> Result<(), Error> {
        let queue = destination.queue().unwrap_or_default();
        let incoming_id = self.incoming.id().unwrap_or_default();
        let correlation_id = self.incoming.headers.get(header::CORRELATION_ID);
        // The id is deterministic, so what a repeated attempt sends is recognised as a duplicate.
        let purpose = self.pending.issue([name, queue].join("\0"))?;
        headers.push_id(header::ID, self.incoming.derive_id(&self.handler, &purpose));
        headers.push(header::SOURCE, self.endpoint);
        headers.push(header::CORRELATION_ID, &sendable(correlation_id.unwrap_or(incoming_id)));
        headers.push(header::CAUSATION_ID, &sendable(incoming_id));
        Ok(())
    }

    /// Takes back what the attempt has scheduled under `key`, and says whether there was any.
    pub(super) fn withdraw(&self, key: &str) -> Result<bool, Error> {
        Ok(self.pending.withdraw(key)? | self.outermost.withdraw(key)?)
    }
}

/// A foreign sender's id may hold a NUL, which PostgreSQL would refuse with the rest of its batch.
fn sendable(id: &str) -> Cow<'_, str> {
    if id.contains('\0') { id.replace('\0', "\u{fffd}").into() } else { id.into() }
}
