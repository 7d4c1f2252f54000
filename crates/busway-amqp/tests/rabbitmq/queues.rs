use std::time::Duration;

use busway::prelude::*;
use busway::transport::{
    Admin, BrokerErrorKind, Outcome, QueueSpec, ReceiverOptions, Runtime, Settlement, Setup,
    Transport,
};
use futures_util::future::join_all;
use lapin::options::QueueDeclareOptions;

use crate::support::*;

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_message_outlasts_25_workers_and_keeps_its_count_when_handed_back() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..1).await;

    for crashes in 0..25 {
        let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
        assert_eq!(take(&*receiver, 1).await[0].redeliveries, crashes);
    }

    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    let receipt = take(&*receiver, 1).await.remove(0).receipt;
    receiver.settle(&[Settlement::new(receipt, Outcome::Release)]).await.unwrap();
    assert_eq!(take(&*receiver, 1).await[0].redeliveries, 25);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn versions_with_other_settings_run_side_by_side() {
    let vhost = Vhost::new();
    let ((old, mut by_old), (new, mut by_new)) = (recording("jobs"), recording("jobs"));
    let new = new.retry(Ladder::new([Duration::from_secs(7)])).lease(Duration::from_secs(90));
    let bus = vhost.bus().await;

    let _old = bus.start(old).await.unwrap();
    let _new = vhost.bus().await.start(new).await.unwrap();

    let keep_sending = until(async || bus.send(Job(1)).await.is_err());
    tokio::select! {
        handled = async { tokio::join!(by_old.next(), by_new.next()) } => assert_eq!(handled, (1, 1)),
        () = keep_sending => panic!("a send failed"),
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ"]
async fn the_registry_stays_one_message_and_loses_no_concurrent_change() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    let events = Vec::from_iter((10..40).map(|number| format!("event-{number}")));

    let subscribe = async |event: &String| {
        let queue = QueueSpec::new("jobs").subscribing([event.clone()]);
        vhost.connect().await.declare(&queue, Setup::Create).await.unwrap();
    };
    join_all(events.iter().map(subscribe)).await;

    assert_eq!(transport.queues().await.unwrap()[0].subscribe, events);
    until(async || vhost.ready("busway.registry").await == 1).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_clash_names_the_queue_and_the_argument() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    let (foreign, durable) = (vhost.foreign().await, QueueDeclareOptions::durable());
    foreign.queue_declare("legacy".into(), durable, Default::default()).await.unwrap();

    let error = transport.declare(&QueueSpec::new("legacy"), Setup::Create).await.unwrap_err();

    assert_eq!(error.kind(), BrokerErrorKind::Refused);
    let text = error.to_string();
    assert!(text.contains("queue 'legacy'") && text.contains("arg 'x-"), "{text}");
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_deleted_queue_is_missing_and_any_declaration_restores_its_subscriptions() {
    let vhost = Vhost::new();
    let (bus, transport) = (vhost.bus().await, vhost.transport().await);
    bus.start(recording("jobs").0).await.unwrap().shutdown().await.unwrap();
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    fill(&transport, "jobs", 0..1).await;
    let held = take(&*receiver, 1).await.remove(0).receipt;

    vhost.delete("jobs").await;

    let error = in_time(receiver.wait(1, PATIENCE * 2)).await.unwrap_err();
    assert_eq!(error.kind(), BrokerErrorKind::Missing);
    assert_eq!(
        receiver.renew(std::slice::from_ref(&held), Runtime::Application).await.unwrap().lost,
        [held]
    );
    transport.declare(&QueueSpec::new("jobs"), Setup::Create).await.unwrap();
    bus.publish(Notice(7)).await.unwrap();
    assert_eq!(take(&*receiver, 1).await[0].envelope.body, "7");
}
