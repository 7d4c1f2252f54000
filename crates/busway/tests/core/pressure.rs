//! A broker that is slow or full, a store that is down, and threads that are blocked.

use busway::prelude::*;
use busway::transport::{Admin, BrokerError, ReceiverOptions, Transport};
use busway::{DeadReason, Error, MemoryTransport};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn abandoned_sends_that_have_not_left_are_let_go() {
    let rig = Rig::new().with_round_trip(secs(1));
    let bus = rig.bus().await;
    let impatient = async || {
        for number in 0..100 {
            let _ = timeout(millis(50), bus.send(Job(number))).await;
        }
    };
    join_all((0..100).map(|_| impatient())).await;
    sleep(secs(60)).await;
    // Of 10,000, only those whose callers were waiting when one of six batches left.
    assert!(depth(&bus).await.ready <= 600);
}

#[tokio::test(start_paused = true)]
async fn a_send_that_is_never_awaited_still_leaves() {
    let bus = Rig::new().with_round_trip(secs(1)).bus().await;
    (0..2000).for_each(|number| drop(bus.send(Job(number)).into_future()));
    sleep(secs(60)).await;
    assert_eq!(depth(&bus).await.ready, 2000);
}

#[tokio::test(start_paused = true)]
async fn the_wait_behind_other_sends_counts_towards_the_deadline() {
    let (bus, began) = (Rig::new().with_round_trip(secs(1)).bus().await, Instant::now());
    let results = join_all((0..10_000).map(|number| bus.send(Job(number)).into_future())).await;
    assert!(began.elapsed() <= secs(10));
    let stored = results.iter().filter(|result| result.is_ok()).count();
    assert!(results.iter().all(|result| matches!(result, Ok(()) | Err(Error::NotSent(_)))));
    sleep(secs(60)).await;
    assert_eq!(depth(&bus).await.ready, stored as u64);
}

#[tokio::test(start_paused = true)]
async fn a_key_keeps_its_order_when_the_broker_turns_one_of_its_messages_away() {
    let (rig, notes) = (Rig::new(), Notes::<Job>::new());
    let mut is_full = true;
    rig.fail_sends(move |outgoing| {
        let refused = outgoing.envelope.body == "2" && std::mem::take(&mut is_full);
        refused.then(|| BrokerError::unavailable("the queue is full"))
    });
    let bus = rig.bus().await;
    bus.send_all((0..5).map(Job)).partition_key("one").await.unwrap();
    let endpoint = jobs().concurrency(1).state(notes.clone()).handle(note::<Job>);
    let _worker = bus.start(endpoint).await.unwrap();
    settle().await;
    assert_eq!(notes.take(), Vec::from_iter((0..5).map(Job)));
}

#[tokio::test(start_paused = true)]
async fn a_handler_whose_send_breaks_a_limit_runs_once() {
    async fn overreach(Job(way): Job, ctx: Context, runs: State<Notes<()>>) -> anyhow::Result<()> {
        runs.push(());
        let sent = match way {
            0 => ctx.publish(Done(0)).header("large", "x".repeat(40_000)).await,
            1 => ctx.send(Job(1)).after(secs(u64::from(u32::MAX))).await,
            _ => ctx.cancel("x".repeat(300)).await.map(drop),
        };
        anyhow::Context::context(sent, "telling the others")
    }
    let (bus, runs) = (memory().await, Notes::<()>::new());
    let _worker = bus.start(jobs().state(runs.clone()).handle(overreach)).await.unwrap();
    bus.send_all((0..3).map(Job)).await.unwrap();
    sleep(secs(3600)).await;
    let reasons = Vec::from_iter(dead_letters(&bus).await.iter().map(|letter| letter.reason()));
    assert_eq!((runs.take().len(), reasons), (3, vec![DeadReason::Permanent; 3]));
}

#[tokio::test(start_paused = true)]
async fn a_worker_whose_handlers_cannot_send_is_not_ready_until_they_can() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    let forward = async |Job(number), ctx: Context| ctx.publish(Done(number)).await;
    let worker = bus.start(jobs().handle(forward)).await.unwrap();
    rig.fail_sends(|_| Some(BrokerError::unavailable("out of memory")));
    rig.send_foreign(&[("type", "Job")], "1").await;
    sleep(secs(15)).await;
    assert!(!worker.health().is_ready());
    assert_says(worker.health(), &["jobs: failing: out of memory"]);

    rig.fail_sends(|_| None);
    sleep(secs(5)).await;
    assert!(worker.health().is_ready());
}

#[tokio::test(start_paused = true)]
async fn an_ordered_backlog_moves_into_the_store_only_up_to_a_bound() {
    #[derive(Serialize, Deserialize, Command)]
    #[message(to = "jobs")]
    struct Large(String);

    let broker = MemoryTransport::new();
    let bus = Bus::builder(broker.clone()).await.unwrap();
    let body = busway::Bytes::from(format!("\"{}\"", "x".repeat(1 << 20)));
    let (admin, stuck) = (bus.admin(), async |_: Large| std::future::pending::<()>().await);
    admin.send_json("Large", vec![body; 300]).to("jobs").partition_key("one").await.unwrap();
    let _worker = bus.start(jobs().ordered().handle(stuck)).await.unwrap();
    sleep(secs(10)).await;
    assert!(broker.depth("jobs").await.unwrap().ready >= 40);
    assert_eq!(depth(&bus).await.ready, 299);
}

#[test]
fn handlers_that_block_every_thread_keep_their_leases() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (broker, (starts, started)) = (MemoryTransport::new(), std::sync::mpsc::channel());
    let (finish, finished) = std::sync::mpsc::channel::<()>();
    let finished = std::sync::Arc::new(parking_lot::Mutex::new(finished));
    let block = async move |_: Job| {
        starts.send(()).unwrap();
        let _ = finished.lock().recv();
    };
    let blocked = Bus::builder(broker.clone());
    let blocked = std::thread::spawn(move || {
        runtime().block_on(async {
            let bus = blocked.await.unwrap();
            bus.send(Job(1)).await.unwrap();
            let worker = bus.start(jobs().lease(secs(2)).handle(block)).await.unwrap();
            while depth(&bus).await.ready > 0 {
                settle().await;
            }
            worker.shutdown().await.unwrap();
        });
    });
    started.recv().unwrap();

    let taken = runtime().block_on(async {
        let rival = broker.receiver("jobs", ReceiverOptions::new(secs(60))).await.unwrap();
        rival.wait(1, secs(5)).await.unwrap()
    });
    drop(finish);
    blocked.join().unwrap();
    assert_eq!((taken.len(), started.try_iter().count()), (0, 0));
}
