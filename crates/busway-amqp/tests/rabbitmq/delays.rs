use std::time::Duration;

use busway::transport::{BrokerErrorKind, Due, ReceiverOptions, Transport};
use futures_util::future::try_join_all;

use crate::support::*;

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn thousands_of_distinct_delays_add_no_queue() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    let queues = vhost.count_queues();

    let delayed = |number: u64| {
        job_for("jobs", number).with_due(Due::After(Duration::from_secs(3600 + number * 61_001)))
    };
    let results = transport.send(&Vec::from_iter((0..5000).map(delayed)), None).await;

    assert!(results.iter().all(Result::is_ok));
    assert_eq!(vhost.count_queues(), queues);
    assert_eq!(vhost.ready("jobs").await, 0);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn commands_for_a_deleted_queue_are_parked_until_it_is_back_and_hold_up_nobody() {
    let vhost = Vhost::new();
    let bus = vhost.bus().await;
    bus.start(recording("gone").0).await.unwrap().shutdown().await.unwrap();
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();
    vhost.delete("gone").await;

    let orphans = (0..1000).map(|n| bus.send(Job(n)).to("gone").after(SOON).into_future());
    try_join_all(orphans).await.unwrap();
    bus.send(Job(7)).after(SOON).await.unwrap();

    assert_eq!(handled.next().await, 7);
    until(async || vhost.ready("busway.parked").await == 1000).await;
    let (endpoint, mut handled) = recording("gone");
    let _worker = bus.start(endpoint).await.unwrap();
    handled.all_of(0..1000).await;
    until(async || vhost.ready("busway.parked").await == 0).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn delayed_events_that_nobody_hears_are_not_kept_and_hold_up_nobody() {
    let vhost = Vhost::new();
    let (bus, transport) = (vhost.bus().await, vhost.transport().await);

    try_join_all((0..200).map(|n| bus.publish(Notice(n)).after(SOON).into_future())).await.unwrap();
    bus.send(Job(7)).after(SOON).await.unwrap();

    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    assert_eq!(take(&*receiver, 1).await[0].envelope.body, "7");
    assert_eq!(vhost.ready("busway.parked").await, 0);
    assert_eq!(vhost.ready("busway.discard").await, 0);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_deleted_level_is_missing_and_not_skipped() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    vhost.delete("busway.delay.17").await;

    let in_an_hour = job_for("jobs", 0).with_due(Due::After(Duration::from_secs(3600)));
    let error = transport.send(&[in_an_hour], None).await.remove(0).unwrap_err();

    assert_eq!(error.kind(), BrokerErrorKind::Missing);
    assert!(error.to_string().contains("busway.delay.17"), "{error}");
}
