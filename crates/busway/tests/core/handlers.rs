use std::time::Duration;

use anyhow::{Context as _, anyhow};
use busway::prelude::*;
use busway::{DeadLetter, DeadReason, Extract};
use futures_util::FutureExt;

use crate::support::*;

/// Sends one job to a handler that fails, and gives its dead letter and how long that took.
async fn outcome_of<E>(handler: impl Handler<Job, E>) -> (DeadLetter, Duration) {
    let (bus, sent_at) = (memory().await, Instant::now());
    let _worker =
        bus.start(jobs().retry(Ladder::new([secs(10); 2])).handle(handler)).await.unwrap();
    bus.send(Job(7)).await.unwrap();
    while depth(&bus).await.dead == 0 {
        assert!(sent_at.elapsed() < secs(3600));
        sleep(millis(100)).await;
    }
    (only_dead_letter(&bus).await, sent_at.elapsed())
}

#[tokio::test(start_paused = true)]
async fn functions_and_both_kinds_of_closure_are_handlers() {
    async fn function(Done(n): Done, ctx: Context, State(notes): State<Notes<String>>) {
        notes.push(format!("{} {n}", ctx.handler()));
    }
    let (bus, notes) = (memory().await, Notes::new());
    let async_closure = async |done: Done, ctx: Context, notes: State<Notes<String>>| {
        function(done, ctx, notes).await;
        Ok::<_, std::io::Error>(())
    };
    let captured = notes.clone();
    let capturing = move |done: Done, ctx: Context| function(done, ctx, State(captured.clone()));
    let endpoint = (jobs().state(notes.clone()).handle(function))
        .handle(async_closure.named("async"))
        .handle(capturing.named("capturing"));
    let _worker = bus.start(endpoint).await.unwrap();
    bus.publish(Done(1)).await.unwrap();
    settle().await;
    assert_eq!(notes.take(), ["default 1", "async 1", "capturing 1"]);
}

#[tokio::test(start_paused = true)]
async fn an_async_closure_can_own_what_it_captures() {
    let (bus, notes) = (memory().await, Notes::new());
    let (captured, double, unwanted) = (notes.clone(), |n: u32| n * 2, vec![2]);
    let handler = async move |Job(n)| {
        settle().await;
        captured.push(double(n));
    };
    let handler = handler.skip_if(async move |Job(n)| unwanted.contains(&n));
    let _worker = bus.start(jobs().concurrency(1).handle(handler)).await.unwrap();
    bus.send_all([1, 2, 3].map(Job)).await.unwrap();
    sleep(secs(1)).await;
    assert_eq!(notes.take(), [2, 6]);
}

#[tokio::test(start_paused = true)]
async fn an_extractor_of_ones_own_gives_its_value_or_fails_the_attempt() {
    struct Tenant(String);
    impl Extract for Tenant {
        async fn extract(ctx: &Context) -> Result<Self, BoxError> {
            Ok(Self(ctx.headers().get("tenant").ok_or("no tenant")?.to_owned()))
        }
    }
    let (bus, notes) = (memory().await, Notes::<String>::new());
    let handler = async |_: Job, tenant: Tenant, notes: State<Notes<String>>| notes.push(tenant.0);
    let endpoint = jobs().retry(Ladder::none()).state(notes.clone()).handle(handler);
    let _worker = bus.start(endpoint).await.unwrap();
    bus.send(Job(1)).header("tenant", "acme").await.unwrap();
    bus.send(Job(2)).await.unwrap();
    settle().await;
    assert_eq!(notes.take(), ["acme"]);
    assert_eq!(only_dead_letter(&bus).await.error(), "no tenant");
}

#[tokio::test(start_paused = true)]
async fn an_anyhow_error_climbs_the_ladder_and_keeps_its_causes() {
    let handler = async |_: Job| "x".parse::<u8>().map(drop).context("reading the amount");
    let (letter, took) = outcome_of(handler).await;
    assert_eq!((letter.reason(), letter.attempts()), (DeadReason::Failed, 3));
    assert_eq!(letter.error(), "reading the amount: invalid digit found in string");
    assert!((secs(20)..secs(23)).contains(&took), "{took:?}");
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_skips_the_ladder_even_through_anyhow() {
    let plain = outcome_of(async |_: Job| Err(busway::permanent("stolen"))).await.0;
    let wrapped = async |_: Job| Err(anyhow!(busway::permanent("stolen")).context("charging"));
    let wrapped = outcome_of(wrapped).await.0;
    for (letter, text) in [(plain, "stolen"), (wrapped, "charging: stolen")] {
        assert_eq!((letter.reason(), letter.attempts()), (DeadReason::Permanent, 1));
        assert_eq!(letter.error(), text);
    }
}

#[tokio::test(start_paused = true)]
async fn retry_after_replaces_the_wait_and_still_uses_a_rung() {
    let (letter, took) =
        outcome_of(async |_: Job| Err(busway::retry_after(secs(100), "busy"))).await;
    assert_eq!((letter.attempts(), letter.error()), (3, "busy"));
    assert!((secs(200)..secs(221)).contains(&took), "{took:?}");
}

#[tokio::test(start_paused = true)]
async fn a_handlers_own_ladder_and_timeout_replace_the_endpoints() {
    let hang = async |_: Job| std::future::pending::<()>().await;
    let (letter, took) = outcome_of(hang.retry(Ladder::none()).timeout(secs(2))).await;
    assert_eq!((letter.reason(), letter.attempts()), (DeadReason::TimedOut, 1));
    assert!((secs(2)..secs(3)).contains(&took), "{took:?}");
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_the_same_id_and_key_and_the_last_error() {
    let (bus, notes) = (memory().await, Notes::<Context>::new());
    let handler = async |_: Job, ctx: Context, notes: State<Notes<Context>>| {
        notes.push(ctx.clone());
        if ctx.attempt() == 1 { Err("declined") } else { Ok(()) }
    };
    let _worker = bus.start(jobs().state(notes.clone()).handle(handler)).await.unwrap();
    bus.send(Job(1)).await.unwrap();
    sleep(secs(2)).await;
    let [first, second] = notes.take().try_into().unwrap();
    assert_eq!((first.id(), first.idempotency_key()), (second.id(), second.idempotency_key()));
    assert_eq!((first.last_error(), second.last_error()), (None, Some("declined")));
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_that_arrives_after_its_expiry_is_not_a_failure() {
    let bus = memory().await;
    let worker = bus.start(jobs().handle(ignore::<Job>)).await.unwrap();
    bus.send(Job(1)).idempotency_key("k").await.unwrap();
    settle().await;
    worker.shutdown().await.unwrap();

    bus.send(Job(1)).idempotency_key("k").expires_in(secs(1)).await.unwrap();
    sleep(secs(2)).await;
    let _worker = bus.start(jobs().handle(ignore::<Job>)).await.unwrap();
    settle().await;
    let depth = depth(&bus).await;
    assert_eq!((depth.ready, depth.dead), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn what_a_handler_schedules_can_be_cancelled_by_the_time_its_other_messages_leave() {
    let (rig, cancellable) = (Rig::new(), Notes::new());
    let bus = rig.bus().await;
    bus.send(Job(1)).await.unwrap();
    let (admin, notes) = (bus.admin(), cancellable.clone());
    rig.fail_sends(move |_| {
        notes.push(admin.scheduled(1).now_or_never().unwrap().unwrap().len());
        None
    });
    let hold = async |job: Job, ctx: Context| {
        ctx.publish(Done(1)).await?;
        ctx.send(job).after(secs(60)).schedule_key("release").await
    };
    let _worker = bus.start(jobs().handle(hold)).await.unwrap();
    settle().await;
    assert_eq!(cancellable.take(), [1]);
}
