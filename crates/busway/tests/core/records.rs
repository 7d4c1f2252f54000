//! The store's primitives, as a layer outside the crate uses them.

use busway::observer::Ending;
use busway::prelude::*;
use busway::store::{Answer, BrokerErrorKind, Record, RecordChange, RecordKey};
use busway::{Attempted, Claim, ClaimState, MemoryTransport, NextAttempt, Uuid};
use tower::layer::layer_fn;
use tower::{ServiceExt, service_fn};

use crate::support::*;

/// Idempotency by the message's body, in place of its id.
async fn once_for_each_body(ctx: Context, next: NextAttempt) -> Result<Attempted, BoxError> {
    let key = Uuid::new_v5(&Uuid::NAMESPACE_OID, &ctx.envelope().body);
    let mut claim = Claim::new(ctx.store()?, key, ctx.clock().new_id());
    match claim.take(secs(30)).await? {
        ClaimState::Claimed => {}
        ClaimState::Busy => return Err(busway::postpone(secs(1))),
        ClaimState::Done => return Err(busway::skip("this body has been handled")),
    }
    let attempted = tokio::select! {
        attempted = next.oneshot(ctx.clone()) => attempted?,
        () = claim.keep(secs(30)) => return Err(busway::postpone(secs(1))),
    };
    if attempted.ending() == Ending::Handled {
        claim.complete(secs(3600)).await?;
    }
    Ok(attempted)
}

#[tokio::test(start_paused = true)]
async fn a_layer_can_keep_its_own_marks_across_workers() {
    let (broker, runs) = (MemoryTransport::new(), Notes::<(u32, bool)>::new());
    let slow_and_flaky = async |Job(number), ctx: Context, runs: State<Notes<(u32, bool)>>| {
        sleep(secs(100)).await;
        let succeeds = number != 2 || ctx.attempt() > 1;
        runs.push((number, succeeds));
        if succeeds { Ok(()) } else { Err("not yet") }
    };
    let mut workers = Vec::new();
    for _ in 0..2 {
        let layer = layer_fn(|next: NextAttempt| {
            service_fn(move |ctx| once_for_each_body(ctx, next.clone()))
        });
        let endpoint = jobs().concurrency(2).state(runs.clone()).outer_layer(layer);
        let bus = Bus::builder(broker.clone()).await.unwrap();
        workers.push((bus.start(endpoint.handle(slow_and_flaky)).await.unwrap(), bus));
    }

    workers[0].1.send_all([1, 1, 1, 2].map(Job)).await.unwrap();
    sleep(secs(1000)).await;

    let mut runs = runs.take();
    runs.sort_unstable();
    assert_eq!(runs, [(1, true), (2, false), (2, true)]);
    assert_eq!(depth(&workers[0].1).await.dead, 0);
}

#[tokio::test(start_paused = true)]
async fn a_record_that_no_store_can_hold_is_refused_alone() {
    let bus = memory().await;
    let write =
        |key, value| bus.store().unwrap().change(RecordChange::write(key, Record::new(1, value)));
    let good = write(RecordKey::named("quota", "acme", "today"), "7");

    for (key, value, cause) in [
        (Uuid::nil().into(), "7", "no value"),
        (RecordKey::named("Quota", "acme", "today"), "7", "lowercase"),
        (RecordKey::named("quota", "acme", "x".repeat(256)), "7", "255 bytes"),
        (RecordKey::named("quota", "acme", "today"), "\0", "NUL"),
    ] {
        let error = write(key, value).await.unwrap_err();
        assert_eq!(error.kind(), BrokerErrorKind::Refused);
        assert_says(error, &[cause]);
    }
    assert_eq!(good.await.unwrap(), Answer::Made);
}
