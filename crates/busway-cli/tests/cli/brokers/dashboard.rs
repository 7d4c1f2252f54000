use busway_cli::Dashboard;
use serde_json::json;

use super::sandbox::Sandbox;
use crate::router::{json, request};
use crate::support::{eventually, shop};

pub(super) async fn the_dashboard_counts_and_replays_dead_letters(sandbox: &Sandbox) {
    let bus = sandbox.bus().await;
    shop::fail(&bus, ["declined", "declined"]).await;
    let router = Dashboard::new(bus.admin()).router();

    let overview = json(&router, request("/api/overview", None)).await;
    assert_eq!(overview["endpoints"][0]["dead"], 2, "{overview}");
    let sample = json(&router, request("/api/dead?endpoint=billing", None)).await;
    assert_eq!(sample["groups"][0]["count"], 2, "{sample}");
    let both = json!({"endpoint": "billing", "among_first": 2});
    assert_eq!(json(&router, request("/api/replay", Some(both))).await["selected"], 2);
    eventually("they are back", async || shop::counts(&bus).await == (2, 0)).await;
}
