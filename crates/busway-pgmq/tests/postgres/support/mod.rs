mod database;
mod server;

use std::time::Duration;

use busway::prelude::*;
use busway::transport::{
    Admin, Delivery, Destination, Due, Finding, Outcome, Outgoing, Receiver, Settlement,
};
use busway::{Envelope, Headers};
use tokio::sync::mpsc;

pub(crate) use database::TestDatabase;
pub(crate) use server::Server;

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// A lease or a poll that no test waits out.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs")]
pub(crate) struct Job(pub(crate) u64);

#[derive(Serialize, Deserialize, Event)]
pub(crate) struct Notice(pub(crate) u64);

/// The numbers that an endpoint has handled.
pub(crate) struct Handled(mpsc::UnboundedReceiver<u64>);

impl Handled {
    /// The next `count` of them, sorted.
    pub(crate) async fn next(&mut self, count: usize) -> Vec<u64> {
        let mut numbers = Vec::new();
        while numbers.len() < count {
            numbers.push(in_time(self.0.recv()).await.unwrap());
        }
        numbers.sort_unstable();
        numbers
    }
}

pub(crate) fn recording(name: &str) -> (Endpoint, Handled) {
    let (jobs, handled) = mpsc::unbounded_channel();
    let notices = jobs.clone();
    let endpoint = Endpoint::new(name)
        .handle(move |job: Job| std::future::ready(jobs.send(job.0)))
        .handle(move |notice: Notice| std::future::ready(notices.send(notice.0)));
    (endpoint, Handled(handled))
}

pub(crate) async fn bus_at(url: &url::Url) -> Bus {
    Bus::builder(busway_pgmq::PgmqTransport::connect(url.as_str()).await.unwrap()).await.unwrap()
}

/// What `doctor` would report as risks, one to a line.
pub(crate) async fn risks_at(url: &url::Url) -> String {
    let transport = busway_pgmq::PgmqTransport::connect(url.as_str()).await.unwrap();
    let risk = |finding| if let Finding::Risk(text) = finding { Some(text + "\n") } else { None };
    transport.diagnose().await.unwrap().into_iter().filter_map(risk).collect()
}

pub(crate) async fn in_time<T>(future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it took too long")
}

pub(crate) fn job(body: &str) -> Outgoing {
    let headers = Headers::from_iter([("type", "Job"), ("id", "1")]);
    let envelope = Envelope { headers, body: body.to_owned().into() };
    Outgoing::new(Destination::Queue("jobs".into()), Due::Now, envelope)
}

pub(crate) async fn settle(receiver: &dyn Receiver, delivery: &Delivery, outcome: Outcome) {
    receiver.settle(&[Settlement::new(delivery.receipt.clone(), outcome)]).await.unwrap();
}

/// Waits for deliveries as a worker does, but never for the poll.
pub(crate) async fn take(receiver: &dyn Receiver) -> Vec<Delivery> {
    in_time(async {
        loop {
            receiver.wait(100, HOUR).await.unwrap();
            let deliveries = receiver.fetch(100).await.unwrap();
            if !deliveries.is_empty() {
                return deliveries;
            }
        }
    })
    .await
}
