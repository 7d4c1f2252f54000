//! A layer's calls of its handler that fail, or that it gives up on.

use busway::Next;
use busway::prelude::*;
use tower::layer::layer_fn;
use tower::{ServiceExt, service_fn};

use crate::support::*;

/// Publishes which call this is, and then hangs, fails or succeeds as the script says.
async fn scripted(_: Job, ctx: Context, script: State<Notes<&str>>) -> Result<(), BoxError> {
    let mut rest = script.take();
    let step = rest.remove(0);
    ctx.publish(Done(rest.len() as u32)).await?;
    rest.into_iter().for_each(|step| script.push(step));
    match step {
        "hang" => std::future::pending().await,
        "fail" => Err("it failed".into()),
        _ => Ok(()),
    }
}

async fn try_thrice(ctx: Context, next: Next) -> Result<(), BoxError> {
    for _ in 0..3 {
        let call = tokio::time::timeout(secs(1), next.clone().oneshot(ctx.clone()));
        if matches!(call.await, Ok(Ok(()))) {
            break;
        }
    }
    Ok(())
}

/// The number and the id of each event that left.
async fn published(steps: &[&'static str]) -> Vec<(u32, String)> {
    let (bus, script, events) = (memory().await, Notes::new(), Notes::<(u32, String)>::new());
    steps.iter().for_each(|step| script.push(*step));
    let layer = layer_fn(|next: Next| service_fn(move |ctx| try_thrice(ctx, next.clone())));
    let listen = async |Done(number), ctx: Context, events: State<Notes<(u32, String)>>| {
        events.push((number, ctx.id().to_owned()));
    };
    let endpoint = jobs().state(script).state(events.clone()).handle(scripted.layer(layer));
    let _worker = bus.start(endpoint.handle(listen)).await.unwrap();
    bus.send(Job(1)).header("id", "the same in each run").await.unwrap();
    sleep(secs(5)).await;
    events.take()
}

#[tokio::test(start_paused = true)]
async fn only_the_call_that_succeeds_sends_and_its_ids_are_those_of_a_first_call() {
    let at_once = published(&["succeed"]).await;
    assert_eq!(at_once.len(), 1);
    assert_eq!(published(&["fail", "hang", "succeed"]).await, at_once);
}

#[tokio::test(start_paused = true)]
async fn a_swallowed_error_sends_nothing() {
    assert_eq!(published(&["fail", "hang", "fail"]).await, []);
}
