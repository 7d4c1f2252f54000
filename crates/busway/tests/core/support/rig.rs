//! One process's connection to a memory broker, which a test can watch, slow down and break.

use std::fmt;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use busway::store::Store;
use busway::transport::{
    Accepted, BrokerError, Capabilities, DEFAULT_POLL, Delivery, Destination, Due, Outgoing,
    Receipt, Receiver, Renewal, Runtime, Settlement, Transport,
};
use busway::{Bus, Bytes, Envelope, Headers, MemoryTransport, async_trait};
use busway_test::tap::{Answer, Tap, tapped};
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

    pub(crate) fn transport(&self) -> Arc<dyn Transport> {
        tapped(Arc::new(self.broker.clone()), Arc::new(self.clone()))
    }

    pub(crate) async fn bus(&self) -> Bus {
        Bus::builder(self.transport()).await.unwrap()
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
        let sent = self.broker.send(&[Outgoing::new(destination, Due::Now, envelope)], None).await;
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
            None => self.broker.send(std::slice::from_ref(outgoing), None).await.remove(0),
        }
    }
}

#[async_trait]
impl Tap for Rig {
    fn capabilities(&self, inner: &dyn Transport) -> Capabilities {
        let mut capabilities = inner.capabilities();
        capabilities.poll = DEFAULT_POLL;
        capabilities
    }

    fn store(&self, inner: &dyn Transport) -> Option<Arc<dyn Store>> {
        inner.store().filter(|_| self.has_store)
    }

    async fn send(&self, _: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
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

    async fn fetch(&self, queue: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        let fetched = self.call(queue.fetch(max)).await;
        self.fetches.push(fetched.as_ref().map_or(0, Vec::len));
        fetched
    }

    async fn wait(
        &self,
        queue: &dyn Receiver,
        max: usize,
        poll: Duration,
    ) -> Answer<Vec<Delivery>> {
        self.call(queue.wait(max, poll)).await
    }

    async fn renew(&self, queue: &dyn Receiver, held: &[Receipt], on: Runtime) -> Answer<Renewal> {
        self.call(queue.renew(held, on)).await
    }

    async fn settle(&self, queue: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        self.settlements.push(batch.len());
        self.call(queue.settle(batch)).await
    }
}

impl fmt::Debug for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.broker.fmt(f)
    }
}
