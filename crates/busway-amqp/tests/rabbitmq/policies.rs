//! Policies that an operator or a host has set on every queue.

use std::time::{Duration, Instant};

use busway::transport::{Access, Admin, Due, QueueSpec, ReceiverOptions, Setup, Transport};
use futures_util::future::try_join_all;
use lapin::BasicProperties;
use lapin::options::BasicPublishOptions;
use serde_json::json;

use crate::dead_letters::list;
use crate::support::*;

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn delays_flow_when_every_queue_rejects_publishes_once_full() {
    let vhost = Vhost::new();
    vhost.set_policy(".*", json!({"overflow": "reject-publish", "max-length": 8_000_000}));
    let bus = vhost.bus().await;
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();

    for number in 0..40 {
        bus.publish(Notice(number)).after(SOON).await.unwrap();
        handled.all_of([number]).await;
        vhost.publish_delayed_event_by_hand("Notice", 100 + number).await;
        handled.all_of([100 + number]).await;
    }
    bus.send(Job(1000)).after(SOON).await.unwrap();

    handled.all_of([1000]).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_worker_undoes_the_binding_that_an_earlier_version_makes_as_it_starts() {
    let vhost = Vhost::new();
    vhost.set_policy(".*", json!({"overflow": "reject-publish"}));
    let (endpoint, mut handled) = recording("jobs");
    let _worker = vhost.bus().await.start(endpoint).await.unwrap();

    vhost.bind_discard().await;
    vhost.publish_delayed_event_by_hand("Notice", 0).await;
    handled.all_of([0]).await;
    until(async || vhost.ready("busway.discard").await == 0).await;

    for number in 1..40 {
        vhost.publish_delayed_event_by_hand("Notice", number).await;
        handled.all_of([number]).await;
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn reading_dead_letters_under_a_delivery_limit_drops_and_reorders_none() {
    for (limit, rounds) in [(20, 24), (1, 4)] {
        let vhost = Vhost::new();
        vhost.set_policy(".*", json!({"delivery-limit": limit}));
        let transport = vhost.transport().await;
        fill(&transport, "busway.dead.jobs", 0..60).await;

        for round in 0..rounds {
            let (page, pages) = (1 + round * 7 % 15, 1 + round % 3);
            let expected = Vec::from_iter(0..(page * pages) as u64);
            assert_eq!(list(&transport, page, pages).await, expected, "round {round}");
        }

        assert_eq!(list(&transport, 100, 2).await, Vec::from_iter(0..60));
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_letter_that_is_renewed_keeps_the_reason_that_the_broker_gave() {
    let vhost = Vhost::new();
    vhost.set_policy(".*", json!({"delivery-limit": 2}));
    let (bus, transport) = (vhost.bus().await, vhost.transport().await);
    let expiring = BasicProperties::default().with_expiration("1".into());
    let (foreign, options) = (vhost.foreign().await, BasicPublishOptions::default());
    foreign.basic_publish("".into(), "jobs".into(), options, b"7", expiring).await.unwrap();
    until(async || transport.depth("jobs").await.unwrap().dead == 1).await;

    for _ in 0..5 {
        let letters = bus.admin().dead_letters("jobs").list().await.unwrap();
        assert!(matches!(&letters[..], [letter] if letter.error().ends_with("expired")));
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn reading_the_registry_under_a_delivery_limit_erases_nothing() {
    let vhost = Vhost::new();
    vhost.set_policy(".*", json!({"delivery-limit": 2}));
    vhost.transport().await.set_paused("jobs", true).await.unwrap();

    // Each is a new process, with nothing to restore it from.
    for _ in 0..8 {
        let reader = vhost.connect().await;
        assert_eq!(reader.queues().await.unwrap(), [QueueSpec::new("jobs")]);
        assert_eq!(reader.paused(None).await.unwrap(), ["jobs"]);
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn parked_commands_outlast_other_endpoints_starting_under_a_delivery_limit() {
    let vhost = Vhost::new();
    vhost.set_policy(".*", json!({"delivery-limit": 2}));
    let transport = vhost.transport().await;
    let orphan = job_for("gone", 7).with_due(Due::After(SOON));
    transport.send(&[orphan], None).await.remove(0).unwrap();
    until(async || vhost.ready("busway.parked").await == 1).await;

    for _ in 0..6 {
        transport.declare(&QueueSpec::new("jobs"), Setup::Create).await.unwrap();
        // The look through the parked commands goes on in the background, and signals nothing.
        tokio::time::sleep(Duration::from_millis(300)).await;
        until(async || vhost.ready("busway.parked").await == 1).await;
    }

    let receiver = transport.receiver("gone", ReceiverOptions::new(LEASE)).await.unwrap();
    until(async || {
        transport.declare(&QueueSpec::new("gone"), Setup::Create).await.unwrap();
        vhost.ready("gone").await > 0
    })
    .await;
    assert_eq!(number(&take(&*receiver, 1).await[0]), 7);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_time_to_live_makes_no_delay_early() {
    let vhost = Vhost::new();
    vhost.set_policy("^busway[.]delay[.]", json!({"message-ttl": 200}));
    let transport = vhost.transport().await;
    transport.declare(&QueueSpec::new("ordered"), Setup::Create).await.unwrap();
    let receivers = [
        transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap(),
        transport
            .receiver("ordered", ReceiverOptions::new(LEASE).with_access(Access::Exclusive))
            .await
            .unwrap(),
    ];
    let (delay, sent) = (Duration::from_secs(3), Instant::now());

    let delayed = |queue| job_for(queue, 7).with_due(Due::After(delay));
    assert!(
        transport.send(&["jobs", "ordered"].map(delayed), None).await.iter().all(Result::is_ok)
    );

    let arrivals = receivers.iter().map(async |receiver| {
        let delivery = take(&**receiver, 1).await.remove(0);
        assert_eq!((number(&delivery), delivery.redeliveries), (7, 0));
        if sent.elapsed() >= delay { Ok(()) } else { Err(sent.elapsed()) }
    });
    try_join_all(arrivals).await.unwrap();
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_start_names_a_time_to_live_until_the_finding_is_cleared() {
    let vhost = Vhost::new();
    vhost.set_policy("canary", json!({"message-ttl": 300}));
    vhost.transport().await;
    until(async || vhost.ready("busway.canary.fresh").await == 0).await;

    let found = vhost.risks_at_start().await;
    assert!(matches!(&found[..], [risk] if risk.contains("`message-ttl`")), "{found:?}");

    vhost.set_policy("canary", json!({"max-length": 1000}));
    let foreign = vhost.foreign().await;
    until(async || {
        foreign.exchange_delete("busway.canary".into(), Default::default()).await.unwrap();
        vhost.transport().await;
        tokio::time::sleep(Duration::from_millis(600)).await;
        vhost.risks_at_start().await.is_empty()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_start_names_a_policy_that_drops_the_head_of_a_full_queue() {
    let vhost = Vhost::new();
    vhost.set_policy(".*", json!({"overflow": "drop-head"}));

    let found = vhost.risks_at_start().await;

    assert!(matches!(&found[..], [risk] if risk.contains("`drop-head`")), "{found:?}");
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn policies_that_do_no_harm_are_no_risk() {
    let vhost = Vhost::new();
    let hosted =
        json!({"overflow": "reject-publish", "max-length": 8_000_000, "delivery-limit": 2});
    vhost.set_policy(".*", hosted);

    for _ in 0..4 {
        assert_eq!(vhost.risks_at_start().await, [""; 0]);
    }

    assert_eq!(risks(&vhost.connect().await).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_worker_restores_a_lost_registry_with_its_subscriptions_and_pauses() {
    let vhost = Vhost::new();
    let bus = vhost.bus().await;
    let worker = bus.start(recording("jobs").0).await.unwrap();
    vhost.connect().await.set_paused("jobs", true).await.unwrap();
    until(async || worker.health().to_string().contains("paused")).await;

    vhost.delete("busway.registry").await;

    let listed = async || vhost.connect().await.queues().await.unwrap_or_default();
    until(async || !listed().await.is_empty()).await;
    assert_eq!(listed().await[0].subscribe, ["Notice"]);
    assert_eq!(vhost.connect().await.paused(None).await.unwrap(), ["jobs"]);
}
