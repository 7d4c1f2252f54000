use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use busway::prelude::*;
use busway::transport::{
    Delivery, Destination, Due, Finding, Outcome, Outgoing, Receiver, Settlement, Transport,
};
use busway::{Envelope, Headers};
use tokio::sync::mpsc;

use super::{PATIENCE, in_time};

pub(crate) const LEASE: Duration = Duration::from_secs(30);

pub(crate) const SOON: Duration = Duration::from_millis(60);

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs")]
pub(crate) struct Job(pub(crate) u64);

#[derive(Serialize, Deserialize, Event)]
pub(crate) struct Notice(pub(crate) u64);

/// The numbers that an endpoint has handled.
pub(crate) struct Handled {
    numbers: mpsc::UnboundedReceiver<u64>,
    seen: BTreeSet<u64>,
}

pub(crate) fn recording(name: &str) -> (Endpoint, Handled) {
    type Record = State<mpsc::UnboundedSender<u64>>;
    let (record, handled) = mpsc::unbounded_channel::<u64>();
    let endpoint = Endpoint::new(name)
        .state(record)
        .handle(async |job: Job, State(record): Record| record.send(job.0))
        .handle(async |notice: Notice, State(record): Record| record.send(notice.0));
    (endpoint, Handled { numbers: handled, seen: BTreeSet::new() })
}

impl Handled {
    pub(crate) async fn next(&mut self) -> u64 {
        let number = in_time(self.numbers.recv()).await.unwrap();
        self.seen.insert(number);
        number
    }

    pub(crate) async fn all_of(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            while !self.seen.contains(&number) {
                self.next().await;
            }
        }
    }
}

pub(crate) fn job_for(queue: &str, number: u64) -> Outgoing {
    let headers = Headers::from_iter([("type", "Job"), ("id", &number.to_string())]);
    let envelope = Envelope { headers, body: number.to_string().into() };
    Outgoing::new(Destination::Queue(queue.into()), Due::Now, envelope)
}

pub(crate) async fn fill(transport: &dyn Transport, queue: &str, numbers: Range<u64>) {
    for batch in Vec::from_iter(numbers.map(|number| job_for(queue, number))).chunks(2000) {
        for result in transport.send(batch, None).await {
            result.unwrap();
        }
    }
}

pub(crate) async fn take(receiver: &dyn Receiver, count: usize) -> Vec<Delivery> {
    let mut taken = Vec::new();
    while taken.len() < count {
        taken.extend(in_time(receiver.wait(count - taken.len(), PATIENCE * 2)).await.unwrap());
    }
    taken
}

pub(crate) async fn finish(receiver: &dyn Receiver, deliveries: &[Delivery]) {
    let done = |one: &Delivery| Settlement::new(one.receipt.clone(), Outcome::Done);
    receiver.settle(&Vec::from_iter(deliveries.iter().map(done))).await.unwrap();
}

pub(crate) fn number(delivery: &Delivery) -> u64 {
    delivery.envelope.id().unwrap().parse().unwrap()
}

pub(crate) async fn risks(transport: &dyn Transport) -> Vec<String> {
    let risk = |finding| if let Finding::Risk(text) = finding { Some(text) } else { None };
    transport.diagnose().await.unwrap().into_iter().filter_map(risk).collect()
}
