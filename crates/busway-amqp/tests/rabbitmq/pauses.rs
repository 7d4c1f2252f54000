use std::time::Duration;

use busway::transport::{Accepted, Admin, Destination, ReceiverOptions, Transport};
use futures_util::FutureExt;
use tokio::time::timeout;

use crate::support::*;

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_pause_is_announced_and_so_needs_no_poll() {
    let vhost = Vhost::new();
    let (operator, worker) = (vhost.transport().await, vhost.transport().await);
    let mut change = worker.paused(Some(&[]));
    let mut announcement = job_for("", 0).to(Destination::Subscribers);
    announcement.envelope.headers.set("type", "busway.pauses");
    let is_heard = async || {
        matches!(operator.send(&[announcement.clone()], None).await[0], Ok(Accepted::Stored))
    };
    tokio::select! {
        _ = &mut change => panic!("nothing has changed"),
        () = until(is_heard) => {}
    }
    assert!(timeout(Duration::from_millis(500), &mut change).await.is_err());

    // The worker's poll looks at the length of this queue, and from now on finds it unchanged.
    operator.set_paused("jobs", true).await.unwrap();
    let foreign = vhost.foreign().await;
    foreign.queue_purge("busway.pauses".into(), Default::default()).await.unwrap();

    assert_eq!(in_time(change).await.unwrap(), ["jobs"]);
    assert_eq!(worker.paused(None).await.unwrap(), ["jobs"]);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn pausing_returns_once_the_consumers_have_let_go() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..10).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    let running = take(&*receiver, 1).await;
    let mut pausing = transport.set_paused("jobs", true).fuse();

    receiver.set_window(0);
    tokio::select! {
        _ = &mut pausing => panic!("a message is still held"),
        () = tokio::time::sleep(Duration::from_secs(1)) => {}
    }
    finish(&*receiver, &running).await;

    pausing.await.unwrap();
    assert_eq!(vhost.consumers("jobs").await, 0);
    until(async || vhost.ready("jobs").await == 9).await;
}
