//! After a crash, leases lapse, and the broker counts that.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use busway::prelude::*;
use busway::transport::{ReceiverOptions, Transport};
use busway::{DeadReason, MemoryStore, MemoryTransport};
use tokio_util::sync::CancellationToken;

use crate::support::*;

#[derive(Clone)]
struct Process {
    rig: Rig,
    crashed: CancellationToken,
    culprits: &'static [u32],
    /// Each finished job's number and attempt.
    finished: Notes<(u32, u32)>,
}

async fn work(Job(number): Job, ctx: Context, process: State<Process>) {
    if process.culprits.contains(&number) {
        sleep(millis(5)).await;
        process.rig.set_line(Line::Silent);
        process.crashed.cancel();
    }
    sleep(millis(10)).await;
    if process.crashed.is_cancelled() {
        pending().await
    }
    process.finished.push((number, ctx.attempt()));
}

/// Restarts a worker after each crash until one lasts. Gives the crashes and what was finished.
async fn run(broker: &MemoryTransport, culprits: &'static [u32]) -> (u32, BTreeSet<(u32, u32)>) {
    let finished = Notes::new();
    for crashes in 0..50 {
        let (rig, crashed) = (Rig::on(broker), CancellationToken::new());
        let bus = rig.bus().await;
        let process =
            Process { rig, crashed: crashed.clone(), culprits, finished: finished.clone() };
        let worker = bus.start(jobs().state(process).handle(work)).await.unwrap();
        if tokio::time::timeout(secs(600), crashed.cancelled()).await.is_err() {
            return (crashes, finished.take().into_iter().collect());
        }
        worker.abort().await;
    }
    panic!("the worker never stops crashing");
}

async fn broker_with_jobs(count: u32) -> (MemoryTransport, Bus) {
    let broker = MemoryTransport::new();
    let bus = Bus::builder(broker.clone()).await.unwrap();
    bus.send_all((0..count).map(Job)).await.unwrap();
    (broker, bus)
}

fn first_attempts_except(count: u32, culprits: &[u32]) -> BTreeSet<(u32, u32)> {
    (0..count).filter(|number| !culprits.contains(number)).map(|number| (number, 1)).collect()
}

#[tokio::test(start_paused = true)]
async fn only_the_message_that_kills_the_process_is_dead_lettered() {
    let (broker, bus) = broker_with_jobs(101).await;
    assert_eq!(run(&broker, &[50]).await, (7, first_attempts_except(101, &[50])));
    let letter = only_dead_letter(&bus).await;
    assert_eq!((letter.reason(), &letter.envelope().body[..]), (DeadReason::Crashed, &b"50"[..]));
}

#[tokio::test(start_paused = true)]
async fn several_culprits_are_each_found() {
    const CULPRITS: &[u32] = &[0, 1, 63, 150];
    let (broker, bus) = broker_with_jobs(200).await;
    let (crashes, finished) = run(&broker, CULPRITS).await;
    assert_eq!(finished, first_attempts_except(200, CULPRITS));
    assert_eq!(dead_letters(&bus).await.len(), CULPRITS.len());
    assert!(crashes <= 7 * CULPRITS.len() as u32, "{crashes}");
}

#[tokio::test(start_paused = true)]
async fn a_replayed_culprit_runs_as_an_ordinary_message() {
    let (broker, bus) = broker_with_jobs(1).await;
    run(&broker, &[0]).await;
    assert_eq!(bus.admin().dead_letters("jobs").replay().await.unwrap(), 1);
    assert_eq!(run(&broker, &[]).await, (0, first_attempts_except(1, &[])));
}

#[tokio::test(start_paused = true)]
async fn crashes_that_come_before_its_trial_begins_do_not_condemn_a_suspect() {
    let broker = MemoryTransport::new();
    let bus = Bus::builder(broker.clone()).await.unwrap();
    bus.start(jobs().handle(ignore::<Job>)).await.unwrap().shutdown().await.unwrap();
    let headers = [("type", "Job"), ("id", "unlucky"), ("busway-crashes", "4")];
    Rig::on(&broker).send_foreign(&headers, "0").await;
    for _ in 0..6 {
        let dying = broker.receiver("jobs", ReceiverOptions::new(secs(1))).await.unwrap();
        assert_eq!(dying.fetch(1).await.unwrap().len(), 1);
        sleep(secs(2)).await;
    }
    assert_eq!(run(&broker, &[]).await, (0, first_attempts_except(1, &[])));
}

#[tokio::test(start_paused = true)]
async fn with_no_store_or_a_forgetful_one_the_count_alone_condemns_a_suspect() {
    for (has_store, expected) in [(false, 7), (true, 12)] {
        let (broker, bus) = broker_with_jobs(1).await;
        let mut crashes = 0;
        while dead_letters(&bus).await.is_empty() && crashes < 20 {
            let (rig, crashed) = (Rig::on(&broker).without_store(), CancellationToken::new());
            let own = Bus::builder(rig.transport());
            let own = if has_store { own.store(MemoryStore::new()) } else { own }.await.unwrap();
            let process =
                Process { rig, crashed: crashed.clone(), culprits: &[0], finished: Notes::new() };
            let worker = own.start(jobs().state(process).handle(work)).await.unwrap();
            crashes +=
                u32::from(tokio::time::timeout(secs(600), crashed.cancelled()).await.is_ok());
            worker.abort().await;
        }
        assert_eq!(crashes, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_only_loses_its_broker_during_trials_condemns_nobody() {
    let (broker, bus) = broker_with_jobs(1).await;
    for _ in 0..10 {
        let (rig, crashed) = (Rig::on(&broker), CancellationToken::new());
        let own_bus = rig.bus().await;
        let process =
            Process { rig, crashed: crashed.clone(), culprits: &[0], finished: Notes::new() };
        let _worker = own_bus.start(jobs().state(process).handle(work)).await.unwrap();
        assert!(tokio::time::timeout(secs(600), crashed.cancelled()).await.is_ok());
        sleep(secs(120)).await;
    }
    assert_eq!(run(&broker, &[]).await, (0, first_attempts_except(1, &[])));
    assert_eq!(depth(&bus).await.dead, 0);
}

/// Kills two workers while they hold the jobs, and says how long a third takes to finish them all.
async fn time_after_two_kills(count: u32, endpoint: impl Fn(Notes<()>) -> Endpoint) -> Duration {
    let (broker, bus) = broker_with_jobs(count).await;
    for _ in 0..2 {
        let dying = broker.receiver("jobs", ReceiverOptions::new(secs(1))).await.unwrap();
        assert_eq!(dying.fetch(count as usize).await.unwrap().len(), count as usize);
        sleep(secs(2)).await;
    }
    let (done, began) = (Notes::new(), Instant::now());
    let _worker = bus.start(endpoint(done.clone())).await.unwrap();
    let mut finished = 0;
    while finished < count as usize {
        sleep(millis(100)).await;
        finished += done.take().len();
    }
    began.elapsed()
}

#[tokio::test(start_paused = true)]
async fn innocent_suspects_cost_a_few_rounds() {
    let slow = async |_: Job, done: State<Notes<()>>| {
        sleep(secs(10)).await;
        done.push(());
    };
    assert!(time_after_two_kills(64, |done| jobs().state(done).handle(slow)).await < secs(21));

    let at_once = async |jobs: Batch<Job>, done: State<Notes<()>>| {
        jobs.iter().for_each(|_| done.push(()));
    };
    let batched = |done| jobs().state(done).handle(at_once.batch(500, millis(200)));
    assert!(time_after_two_kills(3500, batched).await < secs(2));
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_the_message_that_began_goes_before_others_with_its_key() {
    let (broker, runs) = (MemoryTransport::new(), Notes::<u32>::new());
    let bus = Bus::builder(broker.clone()).await.unwrap();
    let hang = async |_: Job| pending::<()>().await;
    let worker = bus.start(jobs().handle(hang)).await.unwrap();
    bus.send(Job(1)).idempotency_key("order").await.unwrap();
    settle().await;
    worker.abort().await;

    bus.send(Job(2)).idempotency_key("order").await.unwrap();
    let work = async |Job(number), runs: State<Notes<u32>>| runs.push(number);
    let _worker = bus.start(jobs().state(runs.clone()).handle(work)).await.unwrap();
    sleep(secs(60)).await;
    assert_eq!((runs.take(), depth(&bus).await.delayed), (vec![1], Some(0)));
}

#[tokio::test(start_paused = true)]
async fn however_many_crashes_came_before_its_first_trial_a_suspect_has_one() {
    let rig = Rig::new().without_store();
    let bus = rig.bus().await;
    bus.send_all([Job(1), Job(2)]).await.unwrap();
    for _ in 0..9 {
        let dying = rig.broker.receiver("jobs", ReceiverOptions::new(secs(1))).await.unwrap();
        assert_eq!(dying.fetch(2).await.unwrap().len(), 2);
        sleep(secs(2)).await;
    }
    let notes = Notes::<Job>::new();
    let _worker = bus.start(jobs().state(notes.clone()).handle(note::<Job>)).await.unwrap();
    sleep(secs(10)).await;
    assert_eq!(notes.take().len(), 2);
}
