use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use busway::prelude::*;
use busway::transport::{BrokerErrorKind, ReceiverOptions, Runtime, Transport};
use tokio::sync::mpsc;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn a_consumer_timeout_cancels_a_slow_handler_and_spares_a_long_retry() {
    let node = Node::reserve();
    let vhost = Vhost::on(node.start("consumer_timeout = 2000\n").as_str());
    let bus = vhost.bus().await;
    let (record, mut events) = mpsc::unbounded_channel();
    let runs = Arc::new(AtomicU32::new(0));
    let hang_then_fail_then_succeed = move |_: Job, ctx: Context| {
        let (record, run) = (record.clone(), runs.fetch_add(1, Relaxed));
        async move {
            let _ended = Ended(record, (run, ctx.attempt()));
            match run {
                0 => pending().await,
                1 => Err("not yet"),
                _ => Ok(()),
            }
        }
    };
    let endpoint = Endpoint::new("jobs").retry(Ladder::new([Duration::from_secs(5)]));
    let worker = bus.start(endpoint.handle(hang_then_fail_then_succeed)).await.unwrap();

    bus.send(Job(0)).await.unwrap();

    for run_and_attempt in [(0, 1), (1, 1), (2, 2)] {
        assert_eq!(in_time(events.recv()).await, Some(run_and_attempt));
    }
    assert!(worker.health().is_ready());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn a_receiver_learns_the_consumer_timeout_and_does_not_take_it_for_a_deleted_queue() {
    let node = Node::reserve();
    let vhost = Vhost::on(node.start("consumer_timeout = 2000\n").as_str());
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..1).await;
    let mut options = ReceiverOptions::new(LEASE);
    options.longest_hold = Duration::from_secs(300);
    let receiver = transport.receiver("jobs", options).await.unwrap();
    let held = [take(&*receiver, 1).await.remove(0).receipt];
    let renew = async || receiver.renew(&held, Runtime::Application).await.unwrap();
    assert_eq!(renew().await.hold_limit, None);

    until(async || renew().await.lost == held).await;

    let error = in_time(receiver.wait(1, PATIENCE * 2)).await.unwrap_err();
    assert_eq!(error.kind(), BrokerErrorKind::Unavailable, "{error}");
    assert_eq!(renew().await.hold_limit, Some(Duration::from_secs(2)));
    assert_eq!(take(&*receiver, 1).await[0].redeliveries, 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn a_handler_that_outlasts_the_consumer_timeout_uses_up_its_attempts() {
    let node = Node::reserve();
    let vhost = Vhost::on(node.start("consumer_timeout = 8000\n").as_str());
    let bus = vhost.bus().await;
    let hangs = async |_: Job| pending::<()>().await;
    let endpoint = Endpoint::new("jobs").retry(Ladder::new([SOON])).handle(hangs);
    let _worker = bus.start(endpoint).await.unwrap();

    bus.send(Job(0)).await.unwrap();

    until(async || vhost.ready("busway.dead.jobs").await == 1).await;
    let letters = bus.admin().dead_letters("jobs").list().await.unwrap();
    assert_eq!(letters[0].attempts(), 2, "{}", letters[0].error());
}

struct Ended(mpsc::UnboundedSender<(u32, u32)>, (u32, u32));

impl Drop for Ended {
    fn drop(&mut self) {
        let _ = self.0.send(self.1);
    }
}
