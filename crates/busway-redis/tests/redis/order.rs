//! Ordered endpoints, and the sole receiver that feeds them.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use busway::prelude::*;
use busway::transport::{Access, Admin, Delivery, Depth, ReceiverOptions, Transport};
use parking_lot::Mutex;

use crate::fixture::{Job, LONG, STREAM, Tick, bus, declared, finish, until, until_async};
use crate::server::Server;

const KEYS: u32 = 5;

/// Each attempt at a job, in turn. The first attempt at every seventh fails.
#[derive(Clone, Default)]
pub(crate) struct Attempts(Arc<Mutex<Vec<u32>>>);

impl Attempts {
    pub(crate) fn endpoint(&self) -> Endpoint {
        let attempt = |Job(number): Job, State(attempts): State<Self>| async move {
            let mut attempts = attempts.0.lock();
            let fails = number % 7 == 0 && !attempts.contains(&number);
            attempts.push(number);
            if fails { Err(BoxError::from("not yet")) } else { Ok(()) }
        };
        let endpoint = Endpoint::new("jobs").ordered().state(self.clone()).poll(LONG);
        endpoint.retry(Ladder::new([Duration::from_millis(20)])).handle(attempt)
    }

    pub(crate) async fn send(bus: &Bus, jobs: u32) {
        for number in 0..jobs {
            bus.send(Job(number)).partition_key(format!("}}{{{}", number % KEYS)).await.unwrap();
        }
    }

    pub(crate) async fn are_in_order(&self, bus: &Bus, jobs: u32) {
        let expected = (0..jobs).flat_map(|number| vec![number; 1 + usize::from(number % 7 == 0)]);
        let mut expected: Vec<_> = expected.collect();
        until("all are handled", || self.0.lock().len() >= expected.len()).await;
        let depth = async || bus.admin().depth("jobs").await.unwrap();
        until_async("nothing is left", async || counts(depth().await) == [0; 3]).await;

        let mut attempts = self.0.lock().clone();
        attempts.sort_by_key(|number| number % KEYS);
        expected.sort_by_key(|number| number % KEYS);
        assert_eq!(attempts, expected);
    }
}

pub(crate) fn counts(depth: Depth) -> [u64; 3] {
    [depth.ready, depth.in_flight.unwrap(), depth.delayed.unwrap()]
}

pub(crate) fn numbers(deliveries: &[Delivery]) -> Vec<u32> {
    let number = |it: &Delivery| str::from_utf8(&it.envelope.body).unwrap().parse().unwrap();
    deliveries.iter().map(number).collect()
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn two_workers_keep_each_key_in_order_through_retries_and_leave_empty_streams() {
    let server = Server::start("").await;
    let (one, other) = (bus(&server.url()).await, bus(&server.url()).await);
    let attempts = Attempts::default();
    let _first = one.start(attempts.endpoint()).await.unwrap();
    let _second = other.start(attempts.endpoint()).await.unwrap();
    Attempts::send(&one, 300).await;
    attempts.are_in_order(&one, 300).await;

    let keys: Vec<String> = server.ask("KEYS busway:{[lj]*");
    assert_eq!(keys.len(), 2, "{keys:?}");
    assert!(keys.iter().all(|key| server.ask::<u32>(&format!("XLEN {key}")) == 0));
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_paused_endpoint_keeps_its_messages_until_it_is_resumed() {
    let server = Server::start("").await;
    assert_eq!(declared(&server.url()).await.capabilities().system, "redis");
    let (bus, attempts) = (bus(&server.url()).await, Attempts::default());
    assert!(bus.admin().set_paused("unknown", true).await.is_err());
    bus.admin().set_paused("jobs", true).await.unwrap();
    assert_eq!(bus.admin().paused().await.unwrap(), ["jobs"]);

    Attempts::send(&bus, 20).await;
    let _worker = bus.start(attempts.endpoint()).await.unwrap();
    let polls = || server.info("cmdstat_smembers");
    for _ in 0..2 {
        let before = polls();
        until("the worker looks at the pauses", || polls() != before).await;
    }
    assert!(attempts.0.lock().is_empty());
    assert_eq!(counts(bus.admin().depth("jobs").await.unwrap()), [20, 0, 0]);

    bus.admin().set_paused("jobs", false).await.unwrap();
    assert!(bus.admin().paused().await.unwrap().is_empty());
    attempts.are_in_order(&bus, 20).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_pause_is_heard_without_waiting_for_the_poll() {
    let server = Server::start("").await;
    let (worker, operator) = (declared(&server.url()).await, declared(&server.url()).await);
    for (known, paused) in [(vec![], true), (vec!["jobs".to_owned()], false)] {
        server.run("CONFIG RESETSTAT");
        let mut heard = pin!(worker.paused(Some(&known)));
        tokio::select! {
            _ = &mut heard => panic!("nothing has changed"),
            () = until("it has looked", || !server.info("cmdstat_smembers").is_empty()) => {}
        }
        operator.set_paused("jobs", paused).await.unwrap();
        // The clock stands still while a blocking task runs, so the poll cannot end the wait.
        tokio::time::pause();
        let (_running, stop) = mpsc::channel::<()>();
        let deadline = tokio::task::spawn_blocking(move || stop.recv_timeout(LONG / 10));
        tokio::select! {
            _ = heard => {}
            _ = deadline => panic!("it heard nothing"),
        }
        tokio::time::resume();
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_batch_reaches_each_queue_in_its_order() {
    use busway::transport::{QueueSpec, Setup};

    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    for name in ["jobs", "audit"] {
        let queue = QueueSpec::new(name).subscribing(["Tick"]);
        transport.declare(&queue, Setup::Create).await.unwrap();
    }
    bus(&server.url()).await.publish_all((0..500).map(Tick)).await.unwrap();
    for name in ["jobs", "audit"] {
        let receiver = transport
            .receiver(name, ReceiverOptions::new(LONG).with_access(Access::Exclusive))
            .await
            .unwrap();
        assert_eq!(numbers(&receiver.fetch(1000).await.unwrap()), Vec::from_iter(0..500));
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_sole_receiver_begins_with_whatever_others_hold() {
    let server = Server::start("").await;
    let (transport, bus) = (declared(&server.url()).await, bus(&server.url()).await);
    for first in (0..1500).step_by(500) {
        bus.send_all((first..first + 500).map(Job)).await.unwrap();
    }
    let ordinary = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    let held = ordinary.fetch(700).await.unwrap();
    finish(&*ordinary, &held[1..10]).await;
    let deleted = held[10].receipt.entry;
    server.run(&format!("XDEL {STREAM} {}-{}", deleted >> 64, deleted as u64));

    let sole = transport
        .receiver("jobs", ReceiverOptions::new(LONG).with_access(Access::Exclusive))
        .await
        .unwrap();
    let mut taken = sole.fetch(600).await.unwrap();
    taken.extend(sole.fetch(400).await.unwrap());
    assert_eq!(numbers(&taken), Vec::from_iter([0].into_iter().chain(11..1010)));
    finish(&*sole, &taken).await;

    let overlapping = transport
        .receiver("jobs", ReceiverOptions::new(LONG).with_access(Access::Exclusive))
        .await
        .unwrap();
    assert_eq!(numbers(&overlapping.fetch(2).await.unwrap()), [1010, 1011]);
    let rest = sole.fetch(1000).await.unwrap();
    assert_eq!(numbers(&rest), Vec::from_iter(1010..1500));
    assert_eq!(counts(transport.depth("jobs").await.unwrap()), [0, 490, 0]);
    finish(&*sole, &rest).await;
    assert_eq!(server.ask::<u32>(&format!("XLEN {STREAM}")), 0);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_delayed_message_reaches_an_idle_ordered_endpoint() {
    let server = Server::start("").await;
    let (bus, attempts) = (bus(&server.url()).await, Attempts::default());
    let _worker = bus.start(attempts.endpoint()).await.unwrap();
    until("its two readers and the relay block", || server.info("blocked_clients") == "3").await;
    bus.send(Job(0)).after(Duration::from_millis(50)).await.unwrap();
    attempts.are_in_order(&bus, 1).await;
}
