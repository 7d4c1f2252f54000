//! Handlers that block the application's runtime, which in these tests has one thread.

use std::thread::sleep;
use std::time::Duration;

use busway::transport::{ReceiverOptions, Runtime, Transport, standby_runtime};

use crate::support::*;

/// It gives a heartbeat of one second, and RabbitMQ drops a peer that misses three.
const SHORT_LEASE: Duration = Duration::from_secs(3);

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_message_stays_held_while_the_runtime_is_blocked_for_two_leases() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..1).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(SHORT_LEASE)).await.unwrap();
    let held = take(&*receiver, 1).await;

    sleep(SHORT_LEASE * 2);

    assert_eq!(vhost.ready("jobs").await, 0);
    assert_eq!(
        receiver
            .renew(std::slice::from_ref(&held[0].receipt), Runtime::Application)
            .await
            .unwrap()
            .lost,
        []
    );
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_message_goes_back_once_renewals_on_standby_have_stopped() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..1).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(SHORT_LEASE)).await.unwrap();
    let receipt = take(&*receiver, 1).await[0].receipt.clone();

    let held = [receipt.clone()];
    let renewing = async move { (receiver.renew(&held, Runtime::Standby).await, receiver) };
    let (lost, receiver) = standby_runtime().unwrap().spawn(renewing).await.unwrap();

    assert_eq!(lost.unwrap().lost, []);
    until(async || vhost.ready("jobs").await == 1).await;
    assert_eq!(
        receiver.renew(std::slice::from_ref(&receipt), Runtime::Application).await.unwrap().lost,
        [receipt]
    );
}
