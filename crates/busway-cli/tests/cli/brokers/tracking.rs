use std::time::Duration;

use busway::prelude::*;
use serde_json::json;

use super::sandbox::{Broker, Sandbox};
use crate::support::process::run;
use crate::support::{eventually, shop};

pub(super) async fn an_endpoint_is_retired_and_a_dead_letter_is_edited(sandbox: &Sandbox) {
    let bus = sandbox.bus().await;
    shop::fail(&bus, ["declined", "declined"]).await;
    let id = sandbox.json("dead list billing").await[0]["id"].as_str().unwrap().to_owned();
    sandbox.run(&format!("dead edit billing {id} {{")).await.fails(2, "JSON");
    sandbox.run(&format!(r#"dead edit billing {id} {{"error":"new"}}"#)).await.succeeds();
    eventually("it is replayed", async || shop::counts(&bus).await == (1, 1)).await;

    sandbox.run("retire billing").await.fails(2, "--yes");
    assert_eq!(sandbox.json("retire billing --yes").await[0]["deleted"], 2);
    eventually("it is empty", async || shop::counts(&bus).await == (0, 0)).await;
    assert_eq!(sandbox.json("status").await[0]["subscriptions"], json!([]));
}

pub(super) async fn waiting_messages_are_shown_and_stay(sandbox: &Sandbox) {
    let bus = busway::connect(&sandbox.url).packing().await.unwrap();
    bus.send(shop::charge("later")).after(Duration::from_hours(1)).await.unwrap();
    bus.send_all(["a", "b"].map(shop::charge)).await.unwrap();
    bus.send(shop::charge("c")).await.unwrap();
    if sandbox.broker == Broker::RabbitMq {
        sandbox.run("peek billing").await.fails(4, "counting that as a delivery");
        return;
    }
    for (arguments, errors) in
        [("peek billing -n 1", &["a"][..]), ("peek billing", &["a", "b", "c"])]
    {
        let body =
            |row: &serde_json::Value| serde_json::from_str(row["body"].as_str().unwrap()).unwrap();
        let shown: Vec<shop::Charge> = sandbox.json(arguments).await.iter().map(body).collect();
        assert_eq!(Vec::from_iter(shown.iter().map(|it| &it.error)), errors);
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ and NATS"]
async fn the_store_that_the_workers_use_is_found_through_the_broker() {
    for broker in [Sandbox::rabbitmq().await, Sandbox::nats().await] {
        let store = Sandbox::sqlite().await;
        let bus = busway::connect(&broker.url).store(&store.url).await.unwrap();
        let billing = Endpoint::new("billing").handle(async |_: shop::Charge| ());
        let worker = bus.start(billing).await.unwrap();
        eventually("it is listed", async || broker.json("workers").await.len() == 1).await;

        let refused = run(broker.command("workers").env("PGPASSWORD", "secret")).await;
        refused.fails(2, "so name it with --store");
        worker.shutdown().await.unwrap();
        drop(bus);
        broker.remove().await;
        store.remove().await;
    }
}

#[tokio::test]
async fn jobs_workers_history_and_sagas_can_be_looked_up() {
    let sandbox = Sandbox::sqlite().await;
    let hour = Duration::from_hours(1);
    let bus = busway::connect(&sandbox.url).history(hour).version("4.2").await.unwrap();
    let job = bus.send(shop::charge("")).partition_key("order-7").tracked().await.unwrap();
    let later = bus.send(shop::charge("")).after(hour).tracked().await.unwrap();
    assert!(
        sandbox.run("status").await.succeeds().err.contains("`billing` has messages and no worker")
    );

    let worker =
        bus.start(Endpoint::new("billing").handle(async |_: shop::Charge| ())).await.unwrap();
    job.result::<()>().await.unwrap();
    eventually("it is announced", async || sandbox.json("workers").await.len() == 1).await;
    assert_eq!(sandbox.json("workers").await[0]["version"], "4.2");
    sandbox.run("send billing billing.chrage").await.fails(3, "did you mean `billing.charge`?");
    sandbox.run("retire billing --yes").await.fails(6, "still has a worker");
    worker.shutdown().await.unwrap();

    assert_eq!(sandbox.json("jobs list --state DONE").await[0]["id"], job.id());
    sandbox.run(&format!("jobs cancel {}", job.id())).await.fails(1, "it is done");
    sandbox.run(&format!("jobs cancel {}", later.id())).await.succeeds();
    assert_eq!(sandbox.json(&format!("jobs show {}", later.id())).await[0]["state"], "cancelled");
    sandbox.run("jobs show nothing").await.fails(3, "no job `nothing`");
    assert!(sandbox.run("trace order-7").await.succeeds().out.contains("handled"));
    sandbox.run("trace order-8").await.fails(3, ".history(..)");

    shop::start_saga(&bus).await;
    assert!(sandbox.run("sagas checkout order-7").await.succeeds().out.contains("reserved"));
    bus.send(shop::charge("")).after(hour).schedule_key("remind").await.unwrap();
    sandbox.run("scheduled run remind").await.succeeds();
    eventually("it has left", async || shop::counts(&bus).await == (1, 0)).await;
    sandbox.remove().await;
}
