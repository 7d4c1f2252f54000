use std::sync::Arc;
use std::time::Duration;

use busway::prelude::*;
use serde_json::{Value, json};
use tokio::sync::Barrier;

use super::sandbox::{Broker, Sandbox};
use crate::support::process::{busway, run};
use crate::support::{eventually, shop};

pub(super) async fn looking_creates_nothing_and_slips_are_caught(sandbox: &Sandbox) {
    for look in ["status", "doctor", "dead list billing", "send billing t", "subscribe billing e"] {
        sandbox.run(look).await.fails(3, "`busway setup` creates what is missing");
    }
    assert_eq!(sandbox.footprint().await, 0);

    sandbox.run("setup billing=shop.order_placed").await.succeeds();
    let footprint = sandbox.footprint().await;
    for slip in ["status", "dead list", "dead replay", "pause"] {
        sandbox.run(&format!("{slip} biling")).await.fails(3, "did you mean `billing`?");
    }
    sandbox.run("send biling t").await.fails(3, "did you mean `billing`?");
    for slip in ["publish", "subscribe billing", "unsubscribe billing"] {
        let ran = sandbox.run(&format!("{slip} shop.order_plcaed")).await;
        ran.fails(3, "did you mean `shop.order_placed`?");
    }
    sandbox.run("status").await.succeeds();
    sandbox.run("dead list billing").await.fails(0, "No dead letter");
    assert_eq!(sandbox.footprint().await, footprint);
}

pub(super) async fn a_wrong_password_is_refused_and_not_shown(sandbox: &Sandbox) {
    let mut wrong = sandbox.url.clone();
    wrong.set_password(Some("hunter2")).unwrap();
    let refused = run(&mut busway(wrong.as_str(), "status")).await.fails(4, "");
    assert!(!refused.err.contains("hunter2"), "{refused:?}");
}

pub(super) async fn subscriptions_decide_who_gets_an_event(sandbox: &Sandbox) {
    sandbox.run("setup audit=placed,paid mail").await.succeeds();
    sandbox.run("subscribe mail placed").await.succeeds();
    sandbox.run("publish placed").await.succeeds();
    sandbox.run("unsubscribe audit placed").await.succeeds();
    sandbox.run("publish placed").await.succeeds();
    sandbox.run("publish unheard --force").await.succeeds();
    sandbox.run("send mail remind --after 1d").await.succeeds();

    let [audit, mail] = &sandbox.json("status").await[..] else { panic!("two endpoints") };
    assert_eq!([&audit["ready"], &mail["ready"]], [1, 2]);
    assert_eq!(audit["subscriptions"], json!(["paid"]));
    let is_counted = sandbox.broker != Broker::RabbitMq;
    assert_eq!(mail["delayed"], if is_counted { json!(1) } else { Value::Null });
    // With no store, the workers are unknown too.
    let has_a_store = !matches!(sandbox.broker, Broker::RabbitMq | Broker::Nats);
    assert_eq!(sandbox.run("status").await.out.contains("unknown"), !has_a_store);
}

pub(super) async fn an_endpoint_is_paused_and_the_doctor_says_so(sandbox: &Sandbox) {
    sandbox.run("setup billing").await.succeeds();
    sandbox.run("pause billing").await.succeeds();
    assert!(sandbox.run("status").await.out.contains("billing (paused)"));

    let doctor = sandbox.run("doctor --json").await;
    let has_risk = doctor.rows().iter().any(|finding| finding["kind"] == "risk");
    assert_eq!(doctor.code, Some(if has_risk { 6 } else { 0 }), "{doctor:?}");
    assert!(doctor.out.contains("`billing` is paused"), "{doctor:?}");

    sandbox.run("resume billing").await.succeeds();
    assert_eq!(sandbox.json("status").await[0]["paused"], false);
}

/// RabbitMQ does not count what workers hold.
#[tokio::test]
#[ignore = "needs Redis and PostgreSQL"]
async fn an_endpoint_is_pausing_until_its_handler_ends() {
    for sandbox in [Sandbox::redis().await, Sandbox::postgres().await] {
        pause_during_a_handler(&sandbox).await;
        sandbox.remove().await;
    }
}

async fn pause_during_a_handler(sandbox: &Sandbox) {
    let (bus, gate) = (sandbox.bus().await, Arc::new(Barrier::new(2)));
    let hold = async |_: shop::Charge, State(gate): State<Arc<Barrier>>| {
        gate.wait().await;
        gate.wait().await;
    };
    let billing = Endpoint::new("billing").state(Arc::clone(&gate)).handle(hold);
    let worker = bus.start(billing).await.unwrap();
    bus.send(shop::charge("")).await.unwrap();
    gate.wait().await;

    let said = sandbox.run("pause billing").await.succeeds().out;
    assert!(said.starts_with("billing is pausing"), "{said}");
    assert!(sandbox.run("status").await.out.contains("billing (pausing)"));
    let status = &sandbox.json("status").await[0];
    assert_eq!([&status["paused"], &status["pausing"]], [false, true]);

    gate.wait().await;
    eventually("it is paused", async || sandbox.json("status").await[0]["paused"] == true).await;
    assert_eq!(sandbox.run("pause billing").await.succeeds().out, "billing is paused.\n");
    worker.shutdown().await.unwrap();
}

pub(super) async fn scheduled_messages_are_listed_and_cancelled(sandbox: &Sandbox) {
    if !matches!(sandbox.broker, Broker::RabbitMq | Broker::Nats) {
        return list_and_cancel(sandbox, sandbox).await;
    }
    sandbox.run("setup").await.succeeds();
    sandbox.run("scheduled list").await.fails(2, "--store or BUSWAY_STORE");
    let store = Sandbox::redis().await;
    list_and_cancel(sandbox, &store).await;
    store.remove().await;
}

async fn list_and_cancel(sandbox: &Sandbox, store: &Sandbox) {
    let bus = busway::connect(&sandbox.url).store(&store.url).await.unwrap();
    let sending = bus.send(shop::charge("")).after(Duration::from_secs(3600));
    sending.schedule_key("remind-7").await.unwrap();
    let with_store =
        async |it| run(sandbox.command(it).env("BUSWAY_STORE", store.url.as_str())).await;

    let waiting = &with_store("scheduled list --json").await.succeeds().rows()[0];
    assert_eq!([&waiting["key"], &waiting["endpoint"]], ["remind-7", "billing"]);
    sandbox.run("status").await.fails(0, "Without --store");
    with_store("scheduled cancel remnd-7").await.fails(3, "the nearest key is `remind-7`");
    with_store("scheduled cancel remind-7").await.succeeds();
    with_store("scheduled list").await.fails(0, "There are no scheduled messages");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn sagas_are_listed_by_name() {
    let sandbox = Sandbox::postgres().await;
    shop::start_saga(&sandbox.bus().await).await;
    assert_eq!(sandbox.json("sagas checkout").await[0]["key"], "order-7");
    assert!(sandbox.run("sagas").await.succeeds().out.contains("reserved"));
    sandbox.run("sagas chekout").await.fails(3, "did you mean `checkout`?");
    sandbox.remove().await;
}
