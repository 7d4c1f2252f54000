//! Short ways to use a transport without a bus.

use std::time::Duration;

use busway::transport::{
    Accepted, BrokerError, Delivery, Destination, Due, Outcome, Outgoing, QueueSpec, Receiver,
    ReceiverOptions, Settlement, Setup, Transport,
};
use busway::{BoxError, Envelope, Headers, header};
use busway_nats::NatsTransport;
use tokio::time::{Instant, sleep};

pub(crate) type Verdict = Result<(), BoxError>;

pub(crate) const QUEUE: &str = "jobs";
pub(crate) const AN_HOUR: Duration = Duration::from_secs(3600);

/// Tries until it succeeds, and gives the last error after a minute.
pub(crate) async fn eventually<T>(
    mut attempt: impl AsyncFnMut() -> Result<T, BoxError>,
) -> Result<T, BoxError> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(50)).await,
            outcome => return outcome,
        }
    }
}

/// Connects, and declares [`QUEUE`].
pub(crate) async fn declared(url: &str) -> Result<NatsTransport, BoxError> {
    let transport = NatsTransport::connect(url).await?;
    transport.prepare(Setup::Create).await?;
    transport.declare(&QueueSpec::new(QUEUE), Setup::Create).await?;
    Ok(transport)
}

pub(crate) fn job(number: usize) -> Envelope {
    let headers = Headers::from_iter([(header::TYPE, "job"), (header::ID, &number.to_string())]);
    Envelope { headers, body: "{}".into() }
}

pub(crate) fn addressed(due: Due, envelope: Envelope) -> Outgoing {
    Outgoing::new(Destination::Queue(QUEUE.into()), due, envelope)
}

pub(crate) async fn send(to: &NatsTransport, envelope: Envelope) -> Result<Accepted, BrokerError> {
    to.send(&[addressed(Due::Now, envelope)], None).await.remove(0)
}

pub(crate) async fn open(transport: &NatsTransport) -> Result<Box<dyn Receiver>, BrokerError> {
    transport.receiver(QUEUE, ReceiverOptions::new(AN_HOUR)).await
}

pub(crate) async fn take_one(receiver: &dyn Receiver) -> Result<Delivery, BoxError> {
    let wait = async || receiver.wait(1, Duration::from_secs(1)).await;
    eventually(async || Ok(wait().await?.pop().ok_or("nothing came")?)).await
}

pub(crate) async fn end(receiver: &dyn Receiver, one: &Delivery, outcome: Outcome) -> Verdict {
    Ok(receiver.settle(&[Settlement::new(one.receipt.clone(), outcome)]).await?)
}

/// Checks that a message gets from a sender to a receiver.
pub(crate) async fn round_trip(url: &str) -> Verdict {
    let transport = declared(url).await?;
    send(&transport, job(1)).await?;
    let receiver = open(&transport).await?;
    let delivery = take_one(&*receiver).await?;
    assert_eq!(delivery.envelope, job(1));
    end(&*receiver, &delivery, Outcome::Done).await
}

/// The text of the error with which connecting must fail.
pub(crate) async fn refusal(url: &str) -> String {
    NatsTransport::connect(url).await.expect_err("it should not connect").to_string()
}
