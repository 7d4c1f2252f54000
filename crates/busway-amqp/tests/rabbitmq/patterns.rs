use std::time::Duration;

use busway::transport::{
    Access, Admin, BrokerErrorKind, Destination, Finding, Receiver, ReceiverOptions, Transport,
};
use futures_util::StreamExt;
use futures_util::future::join_all;
use uuid::Uuid;

use crate::support::*;

async fn sole(transport: &dyn Transport) -> Box<dyn Receiver> {
    in_time(async {
        loop {
            match transport
                .receiver("jobs", ReceiverOptions::new(LEASE).with_access(Access::Exclusive))
                .await
            {
                Ok(receiver) => return receiver,
                Err(error) => assert_eq!(error.kind(), BrokerErrorKind::Unavailable, "{error}"),
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_reply_to_a_missing_inbox_disturbs_no_other_and_a_dropped_inbox_goes() {
    let vhost = Vhost::new();
    let transport = vhost.connect().await;
    let reply = |to: &str, number| job_for("", number).to(Destination::Inbox(to.into()));
    let [open, missing] = [1, 2].map(|number| Uuid::from_u128(number).to_string());
    let options = ReceiverOptions::new(LEASE).with_access(Access::Inbox);
    let inbox = transport.receiver(&open, options).await.unwrap();

    let sent = transport.send(&[reply(&missing, 1), reply(&open, 2)], None).await;

    assert!(sent.iter().all(Result::is_ok));
    let received = inbox.wait(9, PATIENCE).await.unwrap().into_iter().map(|it| it.envelope);
    assert_eq!(Vec::from_iter(received), [reply(&open, 2).envelope]);
    drop(inbox);
    until(async || vhost.count_queues() == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ"]
async fn order_outlasts_rival_sole_receivers_that_end_with_deliveries_under_way() {
    let vhost = Vhost::new();
    let (transport, rival) = (vhost.transport().await, vhost.connect().await);
    fill(&transport, "jobs", 0..3000).await;

    for round in 0..12 {
        let rivals = [&transport, &transport, &rival].map(|it| {
            it.receiver("jobs", ReceiverOptions::new(LEASE).with_access(Access::Exclusive))
        });
        assert!(join_all(rivals).await.iter().flatten().count() <= 1);
        let receiver = sole(&transport).await;
        receiver.set_window(round);
        let taken = take(&*receiver, 200).await;
        let first = number(&taken[0]);
        assert!(first <= round as u64 * 100, "round {round} starts at {first}");
        assert_eq!(Vec::from_iter(taken.iter().map(number)), Vec::from_iter(first..first + 200));
        finish(&*receiver, &taken[..100]).await;
        if round % 2 == 0 {
            receiver.close().await.unwrap();
        }
    }

    let last = sole(&transport).await;
    let mut next = None;
    while next != Some(3000) {
        let taken = take(&*last, 1).await;
        assert_eq!(number(&taken[0]), next.unwrap_or(number(&taken[0]).min(1200)));
        finish(&*last, &taken).await;
        next = Some(number(&taken[0]) + 1);
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn there_is_no_sole_receiver_beside_another_consumer() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    let other = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    other.fetch(1).await.unwrap();

    let error = transport
        .receiver("jobs", ReceiverOptions::new(LEASE).with_access(Access::Exclusive))
        .await
        .err()
        .unwrap();

    assert_eq!(error.kind(), BrokerErrorKind::Unavailable);
    other.close().await.unwrap();
    sole(&transport).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn asking_for_pauses_does_not_wait_for_whoever_holds_the_registry() {
    let vhost = Vhost::new();
    let operator = vhost.transport().await;
    operator.set_paused("jobs", true).await.unwrap();
    let (worker, stuck) = (vhost.transport().await, vhost.foreign().await);
    let (registry, tag) = ("busway.registry".into(), "".into());
    let holder = stuck.basic_consume(registry, tag, Default::default(), Default::default());
    let mut holder = holder.await.unwrap();
    in_time(holder.next()).await.unwrap().unwrap();

    assert_eq!(in_time(worker.paused(None)).await.unwrap(), ["jobs"]);

    stuck.close(200, "OK".into()).await.unwrap();
    operator.set_paused("jobs", false).await.unwrap();
    until(async || worker.paused(None).await.unwrap().is_empty()).await;
    let unknown = operator.set_paused("other", true).await.unwrap_err();
    assert_eq!(unknown.kind(), BrokerErrorKind::Missing);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn the_diagnosis_names_the_version_and_the_delays() {
    let vhost = Vhost::new();

    let findings = vhost.connect().await.diagnose().await.unwrap();

    let [Finding::Fact(server), Finding::Fact(delays)] = &findings[..] else {
        panic!("{findings:?}")
    };
    assert!(server.starts_with("RabbitMQ ") && delays.contains("cascade"), "{findings:?}");
}
