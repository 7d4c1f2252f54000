//! The core's own promises, as invariants.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use busway::prelude::*;
use busway::{BusBuilder, Message};
use busway_test::{Harness, Simulation, Simulator};
use tokio::time::sleep;

use crate::{Shared, messages};

const JOBS: u32 = 12;

/// The job that fails for good. Each third one fails once.
const POISON: u32 = 5;

messages! {
    #[derive(Command)] struct Job(u32);
    #[derive(Event)] struct Done(u32);
    #[derive(Command)] struct Close;
    #[derive(Event)] struct Total(u32);
    #[derive(Default)] struct Tally(u32);
}

impl SagaState for Tally {
    const NAME: &str = "tally";
}

/// Checks the scenario with and without packing, and that its seeds replay exactly.
fn simulate(scenario: impl AsyncFn(Simulator) -> Result<(), BoxError> + Copy) {
    let seeds = std::env::var("BUSWAY_SEEDS").map_or(30, |count| count.parse().unwrap());
    for bus in [|bus| bus, BusBuilder::packing] {
        let simulation = Simulation::new(scenario).bus(bus).seeds(0..seeds);
        simulation.check();
        for seed in 0..seeds / 10 {
            assert_eq!(simulation.run(seed), simulation.run(seed));
        }
    }
}

async fn work(Job(number): Job, ctx: Context) -> Result<(), BoxError> {
    sleep(Duration::from_millis(u64::from(number % 4) * 30)).await;
    ctx.publish(Done(number)).partition_key(number % 2).await?;
    match number {
        POISON => Err(busway::permanent("poison")),
        _ if number % 3 == 0 && ctx.attempt() == 1 => Err("not yet".into()),
        _ => Ok(()),
    }
}

async fn send_jobs(harness: &Harness) -> Result<(), BoxError> {
    harness.send_all((0..JOBS).map(Job)).await?;
    harness.until_idle().await;
    Ok(())
}

fn good_jobs() -> Vec<u32> {
    (0..JOBS).filter(|number| *number != POISON).collect()
}

fn sorted(numbers: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut numbers: Vec<_> = numbers.into_iter().collect();
    numbers.sort_unstable();
    numbers
}

/// Each good job was announced under one id, and the bad one alone is in the dead-letter queue.
async fn assert_nothing_lost(harness: &Harness) -> Result<(), BoxError> {
    assert_eq!(sorted(harness.sent::<Done>().iter().map(|done| done.0)), good_jobs());
    let letters = harness.admin().dead_letters("jobs").list().await?;
    let dead = letters.iter().map(|letter| Job::from_wire("Job", &letter.envelope().body));
    assert_eq!(BTreeSet::from_iter(dead.map(|job| job.unwrap().0)), [POISON].into());
    Ok(())
}

#[test]
fn a_plain_endpoint_loses_nothing() {
    simulate(async |simulator| {
        let harness = simulator.start(|| Endpoint::new("jobs").concurrency(4).handle(work)).await;
        send_jobs(&harness).await?;
        assert_nothing_lost(&harness).await
    });
}

#[test]
fn each_handler_of_an_event_gets_it() {
    simulate(async |simulator| {
        let seen = Shared::<BTreeSet<(String, u32)>>::default();
        let state = seen.clone();
        let audit = move || {
            let see = async |done: Done, ctx: Context, State(seen): State<Shared<BTreeSet<_>>>| {
                if ctx.handler() == "b" && ctx.attempt() == 1 {
                    return Err("not yet");
                }
                seen.lock().insert((ctx.handler().to_owned(), done.0));
                Ok(())
            };
            Endpoint::new("audit")
                .state(state.clone())
                .handle(see.named("a"))
                .handle(see.named("b"))
        };
        let harness = simulator.start(audit).await;
        harness.publish_all((0..JOBS).map(Done)).await?;
        harness.until_idle().await;
        assert_eq!(seen.lock().len(), 2 * JOBS as usize);
        Ok(())
    });
}

#[test]
fn an_idempotent_endpoint_completes_each_message_once() {
    simulate(async |simulator| {
        let harness = simulator.start(|| Endpoint::new("jobs").idempotent().handle(work)).await;
        send_jobs(&harness).await?;
        let handled = sorted(harness.handled::<Job>().iter().map(|job| job.0));
        assert!(handled.is_sorted_by(|a, b| a < b), "{handled:?}");
        assert_nothing_lost(&harness).await
    });
}

#[test]
fn an_ordered_endpoint_keeps_the_order_of_each_key() {
    type Log = Shared<BTreeMap<u32, Vec<u32>>>;
    async fn note(job: Job, ctx: Context, State(log): State<Log>) -> Result<(), BoxError> {
        work(job.clone(), ctx).await?;
        log.lock().entry(job.0 % 2).or_default().push(job.0);
        Ok(())
    }
    async fn follow(done: Done, State(log): State<Log>) {
        log.lock().entry(2 + done.0 % 2).or_default().push(done.0);
    }
    simulate(async |simulator| {
        let log = Log::default();
        let state = log.clone();
        let endpoints = move || {
            let ordered = |name| Endpoint::new(name).ordered().state(state.clone());
            [ordered("jobs").handle(note), ordered("audit").handle(follow)]
        };
        let harness = simulator.start(endpoints).await;
        for number in 0..JOBS {
            harness.send(Job(number)).partition_key(number % 2).await?;
            harness.advance(Duration::from_millis(u64::from(number % 3) * 40)).await;
        }
        harness.until_idle().await;
        for line in 0..4 {
            let mut numbers = log.lock().remove(&line).unwrap_or_default();
            numbers.dedup();
            let expected = good_jobs().into_iter().filter(|number| number % 2 == line % 2);
            assert_eq!(numbers, Vec::from_iter(expected), "line {line}");
        }
        assert_nothing_lost(&harness).await
    });
}

#[test]
fn a_batch_fails_only_its_bad_messages() {
    async fn work_on_all(jobs: Batch<Job>) -> Vec<Result<(), BoxError>> {
        futures_util::future::join_all(jobs.with_contexts().map(|(job, ctx)| work(job, ctx))).await
    }
    async fn fail_as_one(jobs: Batch<Job>) -> Result<(), BoxError> {
        work_on_all(jobs).await.into_iter().collect()
    }
    simulate(async |simulator| {
        let (seed, window) = (simulator.seed(), Duration::from_millis(50));
        let endpoint = move || {
            let jobs = Endpoint::new("jobs");
            let jobs = if seed % 4 < 2 { jobs.idempotent() } else { jobs };
            match seed % 2 {
                0 => jobs.handle(work_on_all.batch(5, window)),
                _ => jobs.handle(fail_as_one.batch(5, window)),
            }
        };
        let harness = simulator.start(endpoint).await;
        send_jobs(&harness).await?;
        assert_nothing_lost(&harness).await
    });
}

#[test]
fn a_saga_counts_exactly_and_its_replaced_timeouts_never_fire() {
    const QUIET: Duration = Duration::from_hours(1);
    async fn count(job: Job, mut tally: Saga<Tally>, ctx: Context) -> Result<(), BoxError> {
        tally.0 += 1;
        tally.set_timeout("quiet", QUIET, Close)?;
        work(job, ctx).await
    }
    async fn close(_: Close, mut tally: Saga<Tally>, ctx: Context) -> Result<(), busway::Error> {
        tally.finish();
        ctx.publish(Total(tally.0)).await
    }
    simulate(async |simulator| {
        let jobs = || {
            let (count, close) = (count.starts_saga(|_| "all"), close.continues_saga(|_| "all"));
            Endpoint::new("jobs").handle(count).handle(close)
        };
        let harness = simulator.start(jobs).await;
        send_jobs(&harness).await?;
        assert_eq!(harness.saga("all").await, Some(Tally(JOBS - 1)));
        assert_nothing_lost(&harness).await?;

        harness.advance(QUIET).await;
        harness.until_idle().await;
        assert_eq!(harness.sent::<Total>(), [Total(JOBS - 1)]);
        assert_eq!(harness.saga::<Tally>("all").await, None);
        Ok(())
    });
}

#[test]
fn what_sagas_send_keeps_its_order_through_the_outbox() {
    async fn count(_: Job, mut tally: Saga<Tally>, ctx: Context) -> Result<(), busway::Error> {
        tally.0 += 1;
        ctx.publish(Total(tally.0)).partition_key("all").await
    }
    simulate(async |simulator| {
        let totals = Shared::<Vec<u32>>::default();
        let state = totals.clone();
        let endpoints = move || {
            let note =
                async |total: Total, State(all): State<Shared<Vec<u32>>>| all.lock().push(total.0);
            let audit = Endpoint::new("audit").ordered().state(state.clone()).handle(note);
            [Endpoint::new("jobs").handle(count.starts_saga(|_| "all")), audit]
        };
        send_jobs(&simulator.start(endpoints).await).await?;
        totals.lock().dedup();
        assert_eq!(*totals.lock(), Vec::from_iter(1..=JOBS));
        Ok(())
    });
}

#[test]
fn a_scheduled_message_is_delivered_unless_its_cancel_won() {
    simulate(async |simulator| {
        let harness = simulator.start(|| Endpoint::new("jobs").handle(async |_: Job| {})).await;
        for number in 0..JOBS {
            harness.send(Job(number)).after(Duration::from_secs(1)).schedule_key(number).await?;
        }
        let mut kept = BTreeSet::new();
        for number in 0..JOBS {
            if !harness.cancel(number).await? {
                kept.insert(number);
            }
            harness.advance(Duration::from_millis(199)).await;
        }
        harness.until_idle().await;
        assert!(!kept.is_empty());
        assert_eq!(BTreeSet::from_iter(harness.handled::<Job>().iter().map(|job| job.0)), kept);
        Ok(())
    });
}
