use async_trait::async_trait;

use crate::transport::{BrokerError, DeadLetterCursor, Delivery, Receipt, Remedy};

/// The dead letters of several queues, one queue after another. A replay thus keeps its priority.
pub(crate) struct InTurn {
    cursors: Vec<Box<dyn DeadLetterCursor>>,
    current: usize,
}

impl InTurn {
    pub(crate) fn new(cursors: Vec<Box<dyn DeadLetterCursor>>) -> Self {
        Self { cursors, current: 0 }
    }
}

#[async_trait]
impl DeadLetterCursor for InTurn {
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        loop {
            let page = self.cursors[self.current].next(max).await?;
            if !page.is_empty() || self.current + 1 == self.cursors.len() {
                return Ok(page);
            }
            self.current += 1;
        }
    }

    async fn settle(&mut self, receipts: &[Receipt], remedy: Remedy) -> Result<(), BrokerError> {
        self.cursors[self.current].settle(receipts, remedy).await
    }

    async fn close(&mut self) -> Result<(), BrokerError> {
        for cursor in &mut self.cursors {
            cursor.close().await?;
        }
        Ok(())
    }
}
