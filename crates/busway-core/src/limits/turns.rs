//! Lets the messages behind one that runs have their turn.
//!
//! A line offers one message at a time, which is what makes it fair. So that a lone busy key can
//! still use every slot, a worker that has asked for more messages than it got lets that many more out.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::Limiter;
use crate::attempt::Context;
use crate::envelope::header;
use crate::gateway::{Batched, Coalescer, Exit};
use crate::send::Sender;
use crate::store::{
    Answer, BrokerError, Changes, Delivery, GroupChange, Receipt, Receiver, Renewal, Runtime,
    Settlement, Successor,
};

/// An attempt that ends within this time makes way by being settled, which saves a round trip.
const QUICK: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Turns(Mutex<InHand>);

#[derive(Default)]
struct InHand {
    /// The receipts of the messages that have not yet made way, by id, and the other way round.
    receipts: HashMap<Arc<str>, Receipt>,
    ids: HashMap<Receipt, Arc<str>>,
    /// How many more messages the worker has asked for than it got.
    spare: usize,
}

impl Turns {
    fn note(&self, asked: usize, fetched: Vec<Delivery>) -> Vec<Delivery> {
        let mut hand = self.0.lock();
        hand.spare = asked.saturating_sub(fetched.len());
        for Delivery { envelope, receipt, .. } in &fetched {
            let id = Arc::<str>::from(envelope.id().unwrap_or_default());
            hand.receipts.insert(Arc::clone(&id), receipt.clone());
            hand.ids.insert(receipt.clone(), id);
        }
        fetched
    }

    /// A message's receipt, and its share of the worker's spare room.
    fn take(&self, id: &str) -> Option<(Receipt, usize)> {
        let mut hand = self.0.lock();
        let receipt = hand.receipts.remove(id)?;
        Some((receipt, hand.spare / (hand.receipts.len() + 1)))
    }

    fn forget(&self, batch: &[Settlement]) {
        let mut hand = self.0.lock();
        for Settlement { receipt, .. } in batch {
            if let Some(id) =
                hand.ids.remove(receipt).filter(|id| hand.receipts.get(id) == Some(receipt))
            {
                hand.receipts.remove(&id);
            }
        }
    }
}

impl Limiter {
    /// Runs an attempt, and meanwhile takes its message out of its line, with up to `room` more.
    pub(super) async fn let_others_follow<T>(
        &self,
        ctx: &Context,
        room: usize,
        attempt: impl Future<Output = T>,
    ) -> T {
        let (Some(line), Some((first, share))) =
            (ctx.headers().get(header::LINE), self.turns.take(ctx.id()))
        else {
            return attempt.await;
        };
        let (more, mut attempt) = (share.min(room), pin!(attempt));
        if more == 0
            && let Ok(result) = tokio::time::timeout(QUICK, attempt.as_mut()).await
        {
            return result;
        }
        let advance =
            self.changes.submit(GroupChange::Advance { group: line.to_owned(), first, more });
        // If this fails, the line only waits until the message is settled.
        let advance = async {
            if let Ok(Answer::Made) = advance.await {
                let mut hand = self.turns.0.lock();
                hand.spare = hand.spare.saturating_sub(more);
            }
        };
        if more == 0 { attempt.await } else { tokio::join!(biased; attempt, advance).0 }
    }
}

/// Makes changes to an endpoint's lines in batches.
pub(super) struct Changing(Arc<Sender>, String);

impl Changing {
    pub(super) fn coalescer(sender: &Arc<Sender>, list: String) -> Coalescer<Self> {
        Coalescer::new(Self(Arc::clone(sender), list), 512, 1)
    }
}

impl Batched for Changing {
    type Request = GroupChange;
    type Reply = Answer;

    async fn call(&self, batch: &[GroupChange]) -> Vec<Result<Answer, BrokerError>> {
        self.0.gateway.apply(Changes::Groups(&self.1, batch)).await
    }
}

/// The lines of an endpoint that has limits. Only a message that a limit holds back stays in the
/// store. A retry waits in the broker, where it holds up nothing, and then joins its line again.
pub(crate) struct Limited {
    pub(crate) lines: Box<dyn Receiver>,
    pub(crate) limiter: Arc<Limiter>,
    pub(crate) queue: String,
    pub(crate) sender: Arc<Sender>,
}

#[async_trait]
impl Receiver for Limited {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        Ok(self.limiter.turns.note(max, self.lines.fetch(max).await?))
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.limiter.turns.note(max, Vec::new());
        Ok(self.limiter.turns.note(max, self.lines.wait(max, poll).await?))
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        self.lines.renew(receipts, on).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.limiter.turns.forget(batch);
        let exit_of = |successor: &Successor| match successor {
            Successor::Retry { stamp, .. } if stamp.get(header::LINE).is_some() => {
                Some(Exit::ToLine)
            }
            Successor::Retry { stamp, .. }
                if stamp.get(header::HELD).is_some_and(|it| !it.is_empty()) =>
            {
                None
            }
            _ => Some(Exit::ToBroker),
        };
        self.sender.gateway.settle_lines((&self.queue, &*self.lines), batch, exit_of).await
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.lines.close().await
    }
}
