use std::time::Duration;

use busway::prelude::*;
use serde_json::json;

use super::sandbox::Sandbox;
use crate::support::{eventually, shop};

#[tokio::test]
async fn a_key_is_listed_paused_and_purged_and_a_schedule_is_removed() {
    let sandbox = Sandbox::sqlite().await;
    sandbox.run("setup billing --priorities").await.succeeds();
    assert_eq!(sandbox.json("status").await.len(), 1);
    let bus = sandbox.bus().await;
    let charge = (async |_: shop::Charge| {}).rate_by(|it| it.error.clone(), Rate::per_hour(1));
    let worker = bus.start(Endpoint::new("billing").handle(charge)).await.unwrap();
    bus.send_all(["acme"; 3].map(shop::charge)).await.unwrap();

    let reason = "acme is at its rate of 1 in 3600s";
    let held = [json!({"key": "acme", "waiting": 2, "paused": false, "reason": reason})];
    eventually("the key to be held", async || sandbox.json("keys list billing").await == held)
        .await;
    assert_eq!(sandbox.json("keys peek billing acme").await.len(), 2);
    sandbox.run("keys pause billing acme").await.succeeds();
    assert_eq!(sandbox.json("keys list billing").await[0]["reason"], "acme is paused");
    sandbox.run("keys purge biling acme").await.fails(3, "did you mean `billing`?");
    sandbox.run("keys purge billing acme").await.fails(2, "--yes");
    assert_eq!(sandbox.json("keys purge billing acme --yes").await, [json!({"purged": 2})]);
    worker.shutdown().await.unwrap();

    let daily = Schedule::every(Duration::from_hours(24));
    bus.schedule("daily", daily, shop::charge("acme")).await.unwrap();
    assert_eq!(sandbox.json("schedules list").await[0]["name"], "daily");
    sandbox.run("schedules remove daily").await.succeeds();
    sandbox.run("schedules remove daily").await.fails(3, "no schedule `daily`");
    sandbox.remove().await;
}
