//! After a crash, leases lapse, and the broker counts that.

use std::collections::BTreeSet;
use std::future::pending;

use busway::prelude::*;
use busway::transport::Transport;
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
    assert_eq!(run(&broker, &[50]).await, (5, first_attempts_except(101, &[50])));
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
    assert!(crashes <= 20, "{crashes}");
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
    let headers = [("type", "Job"), ("id", "unlucky"), ("busway-suspect", "true")];
    Rig::on(&broker).send_foreign(&headers, "0").await;
    for _ in 0..4 {
        let dying = broker.receiver("jobs", secs(1)).await.unwrap();
        assert_eq!(dying.fetch(1).await.unwrap().len(), 1);
        sleep(secs(2)).await;
    }
    assert_eq!(run(&broker, &[]).await, (0, first_attempts_except(1, &[])));
}

#[tokio::test(start_paused = true)]
async fn with_no_store_or_a_forgetful_one_the_count_alone_condemns_a_suspect() {
    for (has_store, expected) in [(false, 5), (true, 12)] {
        let (broker, bus) = broker_with_jobs(1).await;
        let mut crashes = 0;
        while dead_letters(&bus).await.is_empty() && crashes < 20 {
            let (rig, crashed) = (Rig::on(&broker).without_store(), CancellationToken::new());
            let own = Bus::builder(rig.clone());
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
    for _ in 0..8 {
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
