//! What a layer or a handler can see, and what it can answer.

use std::num::ParseIntError;

use busway::observer::Ending;
use busway::prelude::*;
use busway::{Attempted, DeadReason, NextAttempt};
use tower::layer::layer_fn;
use tower::limit::ConcurrencyLimitLayer;
use tower::util::MapRequestLayer;
use tower::{ServiceExt, service_fn};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_postponed_message_uses_no_rung_and_no_slot_and_sends_nothing() {
    let (bus, ends, events) = (memory().await, Notes::<(u32, u32)>::new(), Notes::<Done>::new());
    let opens = Instant::now() + secs(25);
    let work = async move |Job(number), ctx: Context, ends: State<Notes<(u32, u32)>>| {
        ctx.publish(Done(number)).await?;
        if number == 1 && Instant::now() < opens {
            return Err(busway::postpone(secs(10)));
        }
        ends.push((number, ctx.attempt()));
        Ok(())
    };
    let endpoint = jobs().idempotent().concurrency(1).retry(Ladder::none()).handle(work);
    let endpoint = endpoint.state(ends.clone()).state(events.clone()).handle(note::<Done>);
    let _worker = bus.start(endpoint).await.unwrap();
    bus.send_all([Job(1), Job(2)]).await.unwrap();
    sleep(secs(29)).await;
    assert_eq!(ends.take(), [(2, 1)]);
    sleep(secs(5)).await;
    assert_eq!((ends.take(), events.take()), (vec![(1, 1)], vec![Done(2), Done(1)]));
}

#[tokio::test(start_paused = true)]
async fn a_skipped_message_is_gone_and_leaves_no_send_or_mark() {
    let singly = async |Job(number), ctx: Context| {
        ctx.publish(Done(number)).await?;
        if number == 1 { Err(busway::skip("not wanted")) } else { Ok(()) }
    };
    let together = async |jobs: Batch<Job>| {
        let mut unwanted = false;
        for (Job(number), ctx) in jobs.with_contexts() {
            ctx.publish(Done(number)).await?;
            unwanted |= number == 1;
        }
        if unwanted { Err(busway::skip("not wanted")) } else { Ok(()) }
    };
    for handler in [singly.configured(), together.configured()] {
        let (bus, events) = (memory().await, Notes::<Done>::new());
        let endpoint = jobs().state(events.clone()).handle(handler).handle(note::<Done>);
        let _worker = bus.start(endpoint).await.unwrap();
        let asked = bus.request(Job(1)).idempotency_key("one").await;
        assert!(matches!(asked, Err(busway::Error::RequestSkipped { .. })), "{asked:?}");
        bus.send(Job(2)).idempotency_key("one").await.unwrap();
        sleep(secs(3600)).await;
        assert_eq!((events.take(), dead_letters(&bus).await.len()), (vec![Done(2)], 0));
    }
}

#[tokio::test(start_paused = true)]
async fn layers_read_the_raw_body_and_pass_values_to_the_handler_and_to_its_sends() {
    let layer = |name: &'static str| {
        MapRequestLayer::new(move |ctx: Context| {
            let earlier = ctx.extensions().remove::<String>();
            let body = String::from_utf8_lossy(&ctx.envelope().body).into_owned();
            ctx.extensions().insert(format!("{} {name}", earlier.unwrap_or(body)));
            ctx
        })
    };
    let bus = busway::connect("memory:").on_send(|message| {
        let seen = message.extensions().and_then(|values| values.get::<String>());
        message.headers_mut().set("seen", seen.unwrap_or_default());
        Ok(())
    });
    let (bus, seen) = (bus.await.unwrap(), Notes::<String>::new());
    let forward = async |Job(number), ctx: Context| ctx.publish(Done(number)).await;
    let listen = async |_: Done, ctx: Context, seen: State<Notes<String>>| {
        seen.push(ctx.headers().get("seen").unwrap().to_owned());
        seen.push(ctx.extensions().get().unwrap());
    };
    let endpoint = jobs().state(seen.clone()).layer(layer("inner")).outer_layer(layer("outer"));
    let _worker =
        bus.start(endpoint.handle(forward.layer(layer("own"))).handle(listen)).await.unwrap();
    bus.send(Job(7)).await.unwrap();
    settle().await;
    assert_eq!(seen.take(), ["7 outer inner own", "7 outer inner"]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_policy_sees_the_error_itself() {
    let fail = |Job(number): &Job| -> Result<(), BoxError> {
        if *number == 0 { Ok("x".parse::<u8>().map(drop)?) } else { Err("another error".into()) }
    };
    let singly = async move |job: Job| fail(&job);
    let together = async move |jobs: Batch<Job>| jobs.iter().try_for_each(fail);
    for handler in [singly.configured(), together.configured()] {
        let (bus, ladder) = (memory().await, Ladder::new([secs(1); 2]));
        let handler = handler.retry_with(move |failed| match failed.error::<ParseIntError>() {
            Some(_) => (failed.attempt() < 10).then_some(secs(1)),
            None if failed.envelope().body == "2" => panic!("a faulty policy"),
            None => ladder.wait_after(failed.attempt()),
        });
        let _worker = bus.start(jobs().handle(handler)).await.unwrap();
        bus.send_all((0..3).map(Job)).await.unwrap();
        sleep(secs(60)).await;
        let attempts = Vec::from_iter(dead_letters(&bus).await.iter().map(|it| it.attempts()));
        assert_eq!(attempts, [1, 3, 10]);
    }
}

async fn watch(ctx: Context, next: NextAttempt, seen: Notes<&str>) -> Result<Attempted, BoxError> {
    assert!(ctx.publish(Done(0)).await.is_err());
    match &*ctx.envelope().body {
        b"3" => return Err(busway::skip("not wanted")),
        b"4" => panic!("a faulty layer"),
        _ => {}
    }
    let attempted = next.oneshot(ctx).await?;
    seen.push(match attempted.ending() {
        Ending::Handled => "handled",
        Ending::Duplicate => "duplicate",
        Ending::Retried { .. } => "retried",
        Ending::Dead { .. } => "dead",
        _ => "something else",
    });
    Ok(attempted)
}

#[tokio::test(start_paused = true)]
async fn an_outer_layer_sees_duplicates_and_what_the_ladder_decides() {
    let (bus, seen) = (memory().await, Notes::new());
    let notes = seen.clone();
    let watching = layer_fn(move |next: NextAttempt| {
        let notes = notes.clone();
        service_fn(move |ctx| watch(ctx, next.clone(), notes.clone()))
    });
    let work = async |Job(number)| if number == 2 { Err("it fails") } else { Ok(()) };
    let endpoint = jobs().retry(Ladder::new([secs(1)])).outer_layer(watching).handle(work);
    let _worker = bus.start(endpoint.outer_layer(ConcurrencyLimitLayer::new(1))).await.unwrap();

    bus.request(Job(1)).idempotency_key(1).await.unwrap();
    for number in 1..=4 {
        bus.send(Job(number)).idempotency_key(number).await.unwrap();
        sleep(secs(5)).await;
    }
    assert_eq!(seen.take(), ["handled", "duplicate", "retried", "dead"]);
    let reasons = Vec::from_iter(dead_letters(&bus).await.iter().map(|it| it.reason()));
    assert_eq!(reasons, [DeadReason::Failed, DeadReason::Panicked]);
}
