use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use busway::BoxError;
use busway::envelope::Envelope;
use busway::transport::{
    DeadLetterCursor, Delivery, Depth, Destination, Due, Outcome, Outgoing, ReceiverOptions,
    Transport,
};

use super::envelopes::{dead, numbered, numbers};
use super::reader::Reader;
use super::time::{AN_HOUR, eventually};

/// A declared queue, reached without a bus.
pub(crate) struct Queue {
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) name: String,
}

impl Queue {
    pub(crate) fn addressed(&self, due: Due, envelope: Envelope) -> Outgoing {
        Outgoing::new(Destination::Queue(self.name.as_str().into()), due, envelope)
    }

    pub(crate) async fn send(&self, due: Due, envelope: Envelope) -> Result<(), BoxError> {
        self.send_batch(&[self.addressed(due, envelope)]).await
    }

    pub(crate) async fn send_numbers(&self, numbers: Range<u32>) -> Result<(), BoxError> {
        let all = Vec::from_iter(numbers.map(|number| self.addressed(Due::Now, numbered(number))));
        self.send_batch(&all).await
    }

    pub(crate) async fn send_batch(&self, all: &[Outgoing]) -> Result<(), BoxError> {
        for batch in all.chunks(self.transport.capabilities().send_batch) {
            let results = self.transport.send(batch, None).await;
            assert_eq!(results.len(), batch.len(), "a send gives one result for each envelope");
            results.into_iter().try_for_each(|result| result.map(drop))?;
        }
        Ok(())
    }

    pub(crate) async fn open(&self) -> Result<Reader, BoxError> {
        self.open_with_lease(AN_HOUR).await
    }

    pub(crate) async fn open_with_lease(&self, lease: Duration) -> Result<Reader, BoxError> {
        let receiver = self.transport.receiver(&self.name, ReceiverOptions::new(lease)).await?;
        Ok(Reader::new(receiver, self.transport.capabilities().fetch_batch))
    }

    /// Takes out every message that is due. No other receiver may be open.
    pub(crate) async fn drain(&self) -> Result<Vec<Delivery>, BoxError> {
        const LAST: u32 = 999_999;
        self.send(Due::Now, numbered(LAST)).await?;
        let reader = self.open().await?;
        let mut drained = Vec::new();
        while !numbers(&drained).contains(&LAST) {
            let page = reader.take_up_to(100).await?;
            reader.end_all(&page, Outcome::Done).await?;
            for entry in page {
                let messages =
                    entry.envelope.unpack().unwrap_or_else(|| vec![entry.envelope.clone()]);
                drained.extend(messages.into_iter().map(|envelope| {
                    Delivery::new(envelope, entry.receipt.clone(), entry.redeliveries)
                }));
            }
        }
        reader.close().await?;
        drained.retain(|delivery| delivery.envelope.id() != numbered(LAST).id());
        Ok(drained)
    }

    /// Checks that it holds nothing but so many dead letters. No receiver may be open.
    pub(crate) async fn expect_only_dead(&self, dead: u64) -> Result<(), BoxError> {
        let left = self.drain().await?;
        if !left.is_empty() {
            return Err(format!("{} should be empty, and holds {left:?}", self.name).into());
        }
        self.expect_depth(0, 0, 0, dead).await.map(drop)
    }

    /// Checks that it holds nothing at all. No receiver may be open.
    pub(crate) async fn expect_empty(&self) -> Result<(), BoxError> {
        self.expect_only_dead(0).await
    }

    /// Waits for these figures, as far as the broker gives them.
    pub(crate) async fn expect_depth(
        &self,
        ready: u64,
        in_flight: u64,
        delayed: u64,
        dead: u64,
    ) -> Result<Depth, BoxError> {
        let what = format!("{ready} ready, {in_flight} in flight, {delayed} delayed, {dead} dead");
        let is_right = |depth: &Depth| {
            (depth.ready, depth.dead) == (ready, dead)
                && depth.in_flight.is_none_or(|count| count == in_flight)
                && depth.delayed.is_none_or(|count| count == delayed)
        };
        eventually(&what, async || self.transport.depth(&self.name).await, is_right).await
    }

    /// Sends each envelope, and makes a dead letter of it.
    pub(crate) async fn bury(
        &self,
        envelopes: impl IntoIterator<Item = Envelope>,
    ) -> Result<(), BoxError> {
        let reader = self.open().await?;
        for envelope in envelopes {
            self.send(Due::Now, envelope).await?;
            reader.replace(&reader.take_one().await?, [dead(&[])]).await?;
        }
        Ok(reader.close().await?)
    }

    pub(crate) async fn cursor(&self) -> Result<Box<dyn DeadLetterCursor>, BoxError> {
        Ok(self.transport.dead_letters(&self.name).await?)
    }

    pub(crate) async fn dead_letters(&self) -> Result<Vec<Delivery>, BoxError> {
        read_to_end(self.cursor().await?).await
    }
}

/// The letters that a cursor has yet to show. It is then closed.
pub(crate) async fn read_to_end(
    mut cursor: Box<dyn DeadLetterCursor>,
) -> Result<Vec<Delivery>, BoxError> {
    let mut letters = Vec::new();
    loop {
        let page = cursor.next(100).await?;
        if page.is_empty() {
            cursor.close().await?;
            return Ok(letters);
        }
        letters.extend(page);
    }
}
