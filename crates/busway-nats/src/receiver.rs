//! One worker's hold on a queue.

use std::sync::Arc;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    Access, BrokerError, Delivery, Outcome, Receipt, Receiver, ReceiverOptions, Renewal, Runtime,
    Settlement,
};
use tokio::runtime::Handle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::consumer::Consumer;
use crate::delay;
use crate::exclusive::Exclusive;
use crate::leases::Leases;
use crate::names::Stream;
use crate::pull::Pull;
use crate::server::Server;

pub(crate) struct QueueReceiver {
    consumer: Consumer,
    leases: Arc<Leases>,
    exclusive: Option<Exclusive>,
    /// The tasks that see dropped pulls to their end.
    hand_backs: TaskTracker,
    /// The task that moves delayed messages.
    mover: TaskTracker,
    stop: CancellationToken,
}

impl QueueReceiver {
    pub(crate) async fn open(
        server: &Arc<Server>,
        queue: &str,
        ReceiverOptions { lease, access, .. }: ReceiverOptions,
    ) -> Result<Self, BrokerError> {
        let consumer = Consumer::new(server, Stream::Queue(queue), lease);
        let exclusive = match access {
            Access::Exclusive => Some(Exclusive::take_over(&consumer).await?),
            _ => consumer.ensure().await.map(|()| None)?,
        };
        let (hand_backs, mover, stop): (TaskTracker, TaskTracker, CancellationToken) =
            Default::default();
        mover.spawn(delay::run(Arc::clone(server), stop.clone()));
        // A closed tracker still takes tasks, and its `wait` ends whenever it has none.
        hand_backs.close();
        mover.close();
        let leases = Arc::new(Leases::new(server, queue, lease));
        Ok(Self { consumer, leases, exclusive, hand_backs, mover, stop })
    }

    async fn take(&self, max: usize, wait: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let pull = self.consumer.pull(max, wait.min(self.leases.longest_pull())).await?;
        let asked = Instant::now();
        let mut open = OpenPull { receiver: self, pull: None, asked };
        let pulled = open.pull.insert(pull).finish().await;
        open.pull = None;
        let pulled = pulled.inspect_err(|_| self.consumer.doubt())?;
        if let Some(exclusive) = &self.exclusive {
            exclusive.verify(&self.consumer, &pulled).await?;
        }
        Ok(self.leases.admit(pulled, asked))
    }
}

/// Releases whatever a pull brings after its caller has stopped waiting for it.
struct OpenPull<'a> {
    receiver: &'a QueueReceiver,
    pull: Option<Pull>,
    asked: Instant,
}

impl Drop for OpenPull<'_> {
    fn drop(&mut self) {
        // A release goes to the back of the queue, so an exclusive reader must not make one.
        let pull = self.pull.take().filter(|_| self.receiver.exclusive.is_none());
        let (Some(mut pull), Ok(runtime)) = (pull, Handle::try_current()) else { return };
        let (leases, asked) = (Arc::clone(&self.receiver.leases), self.asked);
        let hand_back = async move {
            let unwanted = leases.admit(pull.finish().await.unwrap_or_default(), asked);
            let release = |one: Delivery| Settlement::new(one.receipt, Outcome::Release);
            if let Err(error) =
                leases.settle(&Vec::from_iter(unwanted.into_iter().map(release))).await
            {
                tracing::warn!(%error, "messages that were not handed back wait for their lease to end");
            }
        };
        self.receiver.hand_backs.spawn_on(hand_back, &runtime);
    }
}

#[async_trait]
impl Receiver for QueueReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.take(max, Duration::ZERO).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let began = Instant::now();
        loop {
            let taken = self.take(max, poll.saturating_sub(began.elapsed())).await?;
            if !taken.is_empty() || began.elapsed() >= poll {
                return Ok(taken);
            }
        }
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        self.leases.renew(receipts, on).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.leases.settle(batch).await
    }

    async fn flush(&self) -> Result<(), BrokerError> {
        self.hand_backs.wait().await;
        Ok(())
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.stop.cancel();
        let left = match &self.exclusive {
            Some(exclusive) => exclusive.leave(&self.consumer).await,
            None => self.flush().await,
        };
        self.mover.wait().await;
        left
    }
}

impl Drop for QueueReceiver {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
