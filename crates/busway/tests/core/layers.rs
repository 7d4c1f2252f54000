use std::future::pending;
use std::task::Poll;
use std::time::Duration;

use busway::prelude::*;
use busway::{DeadReason, Next};
use futures_util::future::BoxFuture;
use tower::layer::layer_fn;
use tower::limit::{ConcurrencyLimitLayer, RateLimitLayer};
use tower::{Layer, Service, service_fn};

use crate::support::*;

/// Numbers its calls. Neither it nor its service is `Clone`.
struct Numbering(&'static str, Notes<String>);

struct Numbered {
    name: &'static str,
    notes: Notes<String>,
    calls: u32,
    next: Next,
}

impl Layer<Next> for Numbering {
    type Service = Numbered;

    fn layer(&self, next: Next) -> Numbered {
        Numbered { name: self.0, notes: self.1.clone(), calls: 0, next }
    }
}

impl Service<Context> for Numbered {
    type Response = ();
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<(), BoxError>>;

    fn poll_ready(&mut self, cx: &mut std::task::Context<'_>) -> Poll<Result<(), BoxError>> {
        self.next.poll_ready(cx)
    }

    fn call(&mut self, ctx: Context) -> Self::Future {
        self.calls += 1;
        self.notes.push(format!("{} {}", self.name, self.calls));
        self.next.call(ctx)
    }
}

async fn work_a_second(_: Job, starts: State<Notes<Instant>>) {
    starts.push(Instant::now());
    sleep(secs(1)).await;
}

/// The second at which each of `count` jobs started, none of which may fail.
async fn starts(endpoint: Endpoint, count: u32) -> Vec<u64> {
    let (bus, starts, began) = (memory().await, Notes::<Instant>::new(), Instant::now());
    let _worker = bus.start(endpoint.retry(Ladder::none()).state(starts.clone())).await.unwrap();
    bus.send_all((0..count).map(Job)).await.unwrap();
    sleep(Duration::from_mins(10)).await;
    assert_eq!(depth(&bus).await.dead, 0);
    starts.take().into_iter().map(|start| (start - began).as_secs()).collect()
}

async fn dead_reason(endpoint: Endpoint) -> DeadReason {
    let bus = memory().await;
    let _worker = bus.start(endpoint.timeout(secs(5)).retry(Ladder::none())).await.unwrap();
    bus.send(Job(1)).await.unwrap();
    sleep(secs(6)).await;
    only_dead_letter(&bus).await.reason()
}

#[tokio::test(start_paused = true)]
async fn later_layers_are_outside_and_an_endpoints_is_shared_by_its_handlers() {
    let (bus, notes) = (memory().await, Notes::new());
    let layer = |name| Numbering(name, notes.clone());
    let endpoint = (jobs().layer(layer("inner")).layer(layer("outer")))
        .handle(ignore::<Job>.layer(layer("own")))
        .handle(ignore::<Done>);
    let _worker = bus.start(endpoint).await.unwrap();
    bus.send(Job(1)).await.unwrap();
    bus.publish(Done(1)).await.unwrap();
    settle().await;
    assert_eq!(notes.take(), ["outer 1", "inner 1", "own 1", "outer 2", "inner 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_paces_handlers_and_its_wait_is_outside_the_timeout() {
    let endpoint = jobs().layer(RateLimitLayer::new(2, secs(60))).timeout(secs(2));
    assert_eq!(starts(endpoint.handle(work_a_second), 5).await, [0, 0, 60, 60, 120]);
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_limit_queues_handlers_outside_the_timeout() {
    let handler = work_a_second.layer(ConcurrencyLimitLayer::new(2)).timeout(millis(1500));
    assert_eq!(starts(jobs().handle(handler), 7).await, [0, 0, 1, 1, 2, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn the_waits_of_an_endpoints_and_a_handlers_layer_are_both_outside_the_timeout() {
    let handler = work_a_second.layer(RateLimitLayer::new(1, secs(60)));
    let endpoint = jobs().layer(ConcurrencyLimitLayer::new(2)).timeout(secs(2)).handle(handler);
    assert_eq!(starts(endpoint, 4).await, [0, 60, 120, 180]);
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_hangs_in_its_call_is_timed_out() {
    let hang = || layer_fn(|_: Next| service_fn(|_: Context| pending::<Result<(), BoxError>>()));
    for endpoint in
        [jobs().layer(hang()).handle(ignore::<Job>), jobs().handle(ignore::<Job>.layer(hang()))]
    {
        assert_eq!(dead_reason(endpoint).await, DeadReason::TimedOut);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_hangs_inside_layers_is_timed_out() {
    let hang = (async |_: Job| pending::<()>().await).layer(ConcurrencyLimitLayer::new(1));
    let endpoint = jobs().layer(ConcurrencyLimitLayer::new(1)).handle(hang);
    assert_eq!(dead_reason(endpoint).await, DeadReason::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_passes_through_layers() {
    let refuse = async |_: Job| Err(busway::permanent("stolen"));
    let endpoint = jobs().layer(ConcurrencyLimitLayer::new(1)).handle(refuse);
    assert_eq!(dead_reason(endpoint).await, DeadReason::Permanent);
}
