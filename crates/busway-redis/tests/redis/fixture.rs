use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use busway::prelude::*;
use busway::transport::{
    Accepted, BrokerError, Delivery, Destination, Due, Outcome, Outgoing, QueueSpec, Receiver,
    Settlement, Setup, Transport,
};
use busway::{Envelope, Headers};
use busway_redis::RedisTransport;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

pub(crate) const STREAM: &str = "busway:{jobs}:queue";
pub(crate) const LONG: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs")]
pub(crate) struct Job(pub(crate) u32);

#[derive(Serialize, Deserialize, Event)]
pub(crate) struct Tick(pub(crate) u32);

/// The numbers of the messages that were handled.
#[derive(Clone, Default)]
pub(crate) struct Seen(Arc<Mutex<BTreeSet<u32>>>);

impl Seen {
    /// An endpoint that only a signal can wake, since its poll and lease outlast any test.
    pub(crate) fn endpoint(&self, name: &str) -> Endpoint {
        Endpoint::new(name)
            .state(self.clone())
            .poll(LONG)
            .lease(LONG)
            .handle(|Job(n): Job, State(seen): State<Self>| async move { seen.add(n) })
            .handle(|Tick(n): Tick, State(seen): State<Self>| async move { seen.add(n) })
    }

    pub(crate) fn add(&self, number: u32) {
        self.0.lock().insert(number);
    }

    /// Waits for each number in turn, so that only a lack of progress fails.
    pub(crate) async fn all_of(&self, numbers: Range<u32>) {
        for number in numbers {
            until(&format!("{number} is handled"), || self.0.lock().contains(&number)).await;
        }
    }
}

pub(crate) async fn bus(url: &str) -> Bus {
    Bus::builder(RedisTransport::connect(url).await.unwrap()).await.unwrap()
}

/// Starts the endpoint `jobs` on a new bus.
pub(crate) async fn working(url: &str) -> (Bus, Worker, Seen) {
    let (bus, seen) = (bus(url).await, Seen::default());
    let worker = bus.start(seen.endpoint("jobs")).await.unwrap();
    (bus, worker, seen)
}

/// A transport on which `jobs` is declared.
pub(crate) async fn declared(url: &str) -> RedisTransport {
    let transport = RedisTransport::connect(url).await.unwrap();
    transport.declare(&QueueSpec::new("jobs"), Setup::Create).await.unwrap();
    transport
}

/// Sends to `jobs` once, where a bus would try again.
pub(crate) async fn send_one(
    transport: &RedisTransport,
    due: Due,
) -> Result<Accepted, BrokerError> {
    transport.send(&[outgoing(0, &[]).with_due(due)], None).await.remove(0)
}

/// A job for `jobs`, with these headers set on top.
pub(crate) fn outgoing(number: u32, more: &[(&str, &str)]) -> Outgoing {
    let mut headers = Headers::from_iter([("type", "Job"), ("id", &number.to_string())]);
    headers.merge(&more.iter().copied().collect());
    let envelope = Envelope { headers, body: number.to_string().into() };
    Outgoing::new(Destination::Queue("jobs".into()), Due::Now, envelope)
}

pub(crate) async fn finish(receiver: &dyn Receiver, deliveries: &[Delivery]) {
    let done = |it: &Delivery| Settlement::new(it.receipt.clone(), Outcome::Done);
    receiver.settle(&deliveries.iter().map(done).collect::<Vec<_>>()).await.unwrap();
}

pub(crate) async fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    until_async(what, async || is_so()).await;
}

pub(crate) async fn until_async(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(10)).await;
    }
}
