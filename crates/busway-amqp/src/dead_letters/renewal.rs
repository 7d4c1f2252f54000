//! Keeps a policy's `delivery-limit` from deleting the letters that are read.
//!
//! Each pass returns what it has read, and the queue counts that as a delivery. Halfway to the
//! limit, a pass replaces letters with copies, whose count is zero. Copies join the end of the
//! queue, so it then goes on through all the letters, to keep their order.

use busway_core::envelope::{Headers, header};
use busway_core::transport::BrokerError;

use super::pass::{Letter, Pass};
use crate::message::Draft;
use crate::names;
use crate::publish::Publication;
use crate::topology::allows_returns;

/// Probing for the limit takes longer with each return. From this many, copying may be quicker.
const MANY_RETURNS: u32 = 100;

/// About how many letters can be copied in the time that a probe takes for each earlier pass.
const COPIES_PER_RETURN: usize = 100;

/// What a pass does with the letters that stay.
#[derive(Clone, Copy)]
pub(super) enum Keeping {
    /// Return them to the queue, which is known to be safe up to this count of returns.
    Returning(u32),
    /// Replace those from this position on with copies.
    Copying(u64),
    /// They should be copied, but publishing has failed.
    Stuck,
}

impl Pass {
    /// Decides whether to copy the chunk at `position`, which was returned up to `returns` times.
    pub(super) async fn vet(&mut self, position: u64, returns: u32) {
        if !matches!(self.keeping, Keeping::Returning(safe) if returns > safe) {
            return;
        }
        // Set first, in case this call is cancelled.
        self.keeping = Keeping::Copying(position);
        if returns >= MANY_RETURNS && self.total <= returns as usize * COPIES_PER_RETURN {
            return;
        }
        // Doubled, to allow for passes that are killed, or that an alarm keeps from copying.
        let margin = returns.saturating_add(1).saturating_mul(2);
        if allows_returns(&self.connection, &self.publisher, self.queue.as_str(), margin).await {
            self.keeping = Keeping::Returning(returns);
        }
    }

    /// Takes back letters that the caller is done with, and that stay in the queue.
    pub(super) async fn keep(&mut self, mut letters: Vec<Letter>) -> Result<(), BrokerError> {
        let Keeping::Copying(from) = self.keeping else { return Ok(()) };
        letters.retain(|letter| letter.receipt.entry >= from.into());
        self.has_copied |= !letters.is_empty();
        let copies = letters.iter().map(|letter| self.copy(letter)).collect();
        let results = self.publisher.publish(copies).await;
        if let Some(error) = results.iter().find_map(|result| result.as_ref().err()) {
            self.keeping = Keeping::Stuck;
            let queue = self.queue.as_str();
            tracing::warn!(
                queue, %error, "letters could not be renewed, so a policy's `delivery-limit` may \
                 delete them if they are read much more often"
            );
        }
        let stored = letters.iter().zip(&results).filter(|(_, result)| result.is_ok());
        self.remove(&Vec::from_iter(stored.map(|(letter, _)| letter.receipt.clone()))).await
    }

    fn copy(&self, letter: &Letter) -> Result<Publication, BrokerError> {
        let copy = Draft::copy(&letter.message);
        if self.queue.as_str() == names::PARKED {
            // The routing key names the queue that the message is for, so keep it.
            return Ok(Publication::new(names::PARKED, letter.routing_key.clone(), copy));
        }
        let stamp = Headers::from_iter(letter.brokers_error().map(|error| (header::ERROR, error)));
        Publication::to_queue(self.queue.as_str(), copy.stamp(&stamp)?)
    }
}
