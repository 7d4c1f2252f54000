//! One process's connection to a memory broker, which a test can watch, slow down and break.

use std::fmt;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use busway::store::Store;
use busway::transport::{
    Accepted, BrokerError, DeadLetterCursor, Delivery, Depth, Destination, Due, Limits, Outgoing,
    QueueSpec, Receipt, Receiver, Settlement, Setup, Transport,
};
use busway::{Bus, Bytes, Clock, Envelope, Headers, MemoryTransport, async_trait};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Notes;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Line {
    Up,
    /// Calls fail at once.
    Down,
    /// Calls get no answer.
    Silent,
}

type SendFault = Box<dyn FnMut(&Outgoing) -> Option<BrokerError> + Send>;

#[derive(Clone)]
pub(crate) struct Rig {
    pub(crate) broker: MemoryTransport,
    pub(crate) has_store: bool,
    pub(crate) round_trip: Duration,
    /// The size of each batch that was sent, fetched or settled.
    pub(crate) sends: Notes<usize>,
    pub(crate) fetches: Notes<usize>,
    pub(crate) settlements: Notes<usize>,
    line: watch::Sender<Line>,
    send_fault: Arc<Mutex<SendFault>>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::on(&MemoryTransport::new())
    }

    pub(crate) fn on(broker: &MemoryTransport) -> Self {
        Self {
            broker: broker.clone(),
            has_store: true,
            round_trip: Duration::ZERO,
            sends: Notes::new(),
            fetches: Notes::new(),
            settlements: Notes::new(),
            line: watch::Sender::new(Line::Up),
            send_fault: Arc::new(Mutex::new(Box::new(|_| None))),
        }
    }

    pub(crate) fn with_round_trip(self, round_trip: Duration) -> Self {
        Self { round_trip, ..self }
    }

    pub(crate) fn without_store(self) -> Self {
        Self { has_store: false, ..self }
    }

    pub(crate) async fn bus(&self) -> Bus {
        Bus::builder(self.clone()).await.unwrap()
    }

    pub(crate) fn set_line(&self, line: Line) {
        self.line.send_replace(line);
    }

    pub(crate) fn fail_sends(
        &self,
        fault: impl FnMut(&Outgoing) -> Option<BrokerError> + Send + 'static,
    ) {
        *self.send_fault.lock() = Box::new(fault);
    }

    /// Puts a message into the `jobs` queue as a program in another language would.
    pub(crate) async fn send_foreign(&self, headers: &[(&str, &str)], body: impl Into<Bytes>) {
        let headers = Headers::from_iter(headers.iter().copied());
        let envelope = Envelope { headers, body: body.into() };
        let destination = Destination::Queue("jobs".into());
        let sent = self.broker.send(&[Outgoing { destination, due: Due::Now, envelope }]).await;
        assert!(sent[0].is_ok());
    }

    async fn call<T>(
        &self,
        call: impl Future<Output = Result<T, BrokerError>>,
    ) -> Result<T, BrokerError> {
        if !self.round_trip.is_zero() {
            tokio::time::sleep(self.round_trip).await;
        }
        let mut line = self.line.subscribe();
        let broken = async { *line.wait_for(|line| *line != Line::Up).await.unwrap() };
        tokio::select! {
            biased;
            line = broken => match line {
                Line::Silent => pending().await,
                _ => Err(BrokerError::unavailable("the line is down")),
            },
            result = call => result,
        }
    }

    async fn send_one(&self, outgoing: &Outgoing) -> Result<Accepted, BrokerError> {
        let fault = self.send_fault.lock()(outgoing);
        match fault {
            Some(error) => Err(error),
            None => self.broker.send(std::slice::from_ref(outgoing)).await.remove(0),
        }
    }
}

#[async_trait]
impl Transport for Rig {
    fn limits(&self) -> Limits {
        Limits { poll: Limits::default().poll, ..self.broker.limits() }
    }

    async fn prepare(&self, setup: Setup) -> Result<(), BrokerError> {
        self.broker.prepare(setup).await
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        self.broker.declare(queue, setup).await
    }

    async fn send(&self, batch: &[Outgoing]) -> Vec<Result<Accepted, BrokerError>> {
        self.sends.push(batch.len());
        if let Err(error) = self.call(async { Ok(()) }).await {
            return vec![Err(error); batch.len()];
        }
        let mut results = Vec::new();
        for outgoing in batch {
            results.push(self.send_one(outgoing).await);
        }
        results
    }

    async fn receiver(
        &self,
        queue: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let queue = self.broker.receiver(queue, lease).await?;
        Ok(Box::new(RiggedReceiver { rig: self.clone(), queue }))
    }

    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        self.broker.queues().await
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        self.broker.depth(queue).await
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        self.broker.dead_letters(queue).await
    }

    async fn identity(&self) -> Result<String, BrokerError> {
        self.broker.identity().await
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        self.broker.store().filter(|_| self.has_store)
    }

    fn clock(&self) -> Clock {
        self.broker.clock()
    }
}

impl fmt::Debug for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.broker.fmt(f)
    }
}

struct RiggedReceiver {
    rig: Rig,
    queue: Box<dyn Receiver>,
}

#[async_trait]
impl Receiver for RiggedReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let fetched = self.rig.call(self.queue.fetch(max)).await;
        self.rig.fetches.push(fetched.as_ref().map_or(0, Vec::len));
        fetched
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.rig.call(self.queue.wait(max, poll)).await
    }

    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.rig.call(self.queue.renew(receipts)).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.rig.settlements.push(batch.len());
        self.rig.call(self.queue.settle(batch)).await
    }
}
