use async_trait::async_trait;

use super::{BrokerError, Delivery, Receipt};

/// One pass over a dead-letter queue, oldest first.
///
/// It sees only the letters that were there when it was opened, so that a replay ends even if
/// its messages die again. Letters that are neither replayed nor removed stay, whether the
/// cursor is closed or dropped.
#[async_trait]
pub trait DeadLetterCursor: Send {
    /// Up to `max` further letters. None means the end.
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError>;

    /// Moves letters of the latest page back into their queue, storing before it removes, and
    /// without the headers in [`CLEARED_BY_REPLAY`](crate::envelope::header::CLEARED_BY_REPLAY).
    /// Each is due at once, with no redeliveries.
    async fn replay(&mut self, receipts: &[Receipt]) -> Result<(), BrokerError>;

    /// Deletes letters of the latest page.
    async fn remove(&mut self, receipts: &[Receipt]) -> Result<(), BrokerError>;

    /// Ends the pass. Once this returns, another cursor sees every letter that is left.
    async fn close(&mut self) -> Result<(), BrokerError> {
        Ok(())
    }
}
