use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use busway::prelude::*;
use busway_cli::Dashboard;
use serde_json::json;
use tokio::net::TcpListener;

use crate::support::chromium::Page;
use crate::support::gate::Gate;
use crate::support::shop::{self, HOSTILE, charge, counts};

async fn serve(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let service = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, service).into_future());
    address
}

async fn open(bus: &Bus, view: &str) -> Page {
    Page::open(&format!("{}/#{view}", serve(Dashboard::new(bus.admin()).router()).await)).await
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_overview_follows_the_bus_in_light_and_dark() {
    let bus = busway::connect("memory:").await.unwrap();
    shop::fail(&bus, ["declined"]).await;
    let mut page = open(&bus, "overview").await;
    page.shows(".diagram .event", "shop.order_placed").await;
    page.shows(".diagram .endpoint", "billing").await;

    bus.send_all((0..1234).map(charge)).await.unwrap();
    page.shows("td b.ready", "1,234").await;
    page.shows("td .spark.ready", "").await;

    page.click("td button", "Pause").await;
    page.click("dialog button", "Pause").await;
    page.shows("th .tag", "paused").await;
    page.shows("td button:focus", "Resume").await;
    page.shows("th .tag", "no worker").await;
    assert_eq!(bus.admin().paused().await.unwrap(), ["billing"]);

    page.click("a.count", "1,234").await;
    page.enter(".search input", "1233").await;
    page.shows(".view-waiting td summary", r#""error": "1233""#).await;

    for (scheme, colour) in [("light", "rgb(245, 246, 249)"), ("dark", "rgb(14, 16, 22)")] {
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        page.call("Emulation.setEmulatedMedia", media).await;
        assert_eq!(page.eval("getComputedStyle(document.body).backgroundColor").await, colour);
    }
    page.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn dead_letters_are_shown_as_text_and_mended_by_group() {
    let bus = busway::connect("memory:").await.unwrap();
    shop::fail(&bus, [HOSTILE, HOSTILE, HOSTILE, "order 1 is late", "order 22 is late"]).await;
    let mut page = open(&bus, "dead").await;
    page.shows("summary p", "order # is late").await;
    page.shows("summary .varies", "Here # is 1, 22.").await;
    page.click("summary p", HOSTILE).await;
    page.shows("pre.error", HOSTILE).await;
    page.shows("pre", r#""error": "<img src=x"#).await;
    page.shows("dt", "busway-attempts").await;
    assert_eq!(page.eval("document.querySelectorAll('main img').length").await, 0);

    page.click(".group:last-of-type > .tools button", "Purge").await;
    page.shows("dialog .varies", "Here # is 1, 22.").await;
    page.click("dialog button", "Back").await;
    page.click(".group:last-of-type > .tools button", "Replay").await;
    page.click("dialog button", "Replay").await;
    page.shows("#toast", "Replayed 2 dead letters").await;
    assert_eq!(counts(&bus).await, (2, 3));

    page.click("button", "Purge this one").await;
    page.click("dialog button", "Purge").await;
    page.shows("#toast", "Purged 1 dead letter.").await;
    page.click("button", "Purge all").await;
    page.click("dialog button", "Purge").await;
    page.shows(".empty", "No dead letters").await;
    assert_eq!(counts(&bus).await, (2, 0));
    page.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn under_a_prefix_it_asks_for_its_token_and_shows_the_store() {
    let bus = busway::connect("memory:").await.unwrap();
    shop::start_saga(&bus).await;
    bus.send(charge("")).after(Duration::from_secs(3600)).schedule_key("remind-7").await.unwrap();
    let dashboard = Dashboard::new(bus.admin()).token("0123456789abcdef").unwrap();
    let address = serve(Router::new().nest_service("/ops/bus", dashboard.router())).await;

    let mut page = Page::open(&format!("{address}/ops/bus#sagas")).await;
    page.enter("dialog input", "a-wrong-token").await;
    page.shows("dialog", "That token is wrong").await;
    page.enter("dialog input", "0123456789abcdef").await;
    page.shows("tbody tr", "reserved").await;

    page.call("Page.navigate", json!({"url": format!("{address}/ops/bus/#scheduled")})).await;
    page.shows("tbody tr", "remind-7").await;
    bus.send(charge("newer"))
        .after(Duration::from_secs(3600))
        .schedule_key("remind-7")
        .await
        .unwrap();
    page.click("td button", "Cancel").await;
    page.click("dialog button", "Cancel it").await;
    page.shows("#toast", "A newer message now waits").await;
    page.shows("tbody tr", "newer").await;
    page.click("td button", "Cancel").await;
    page.click("dialog button", "Cancel it").await;
    page.shows(".empty", "No message waits").await;
    assert!(!bus.cancel("remind-7").await.unwrap());
    page.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn behind_a_stalled_relay_nothing_passes_for_current_and_the_view_recovers() {
    let bus = busway::connect("memory:").await.unwrap();
    shop::fail(&bus, ["declined"]).await;
    let address = serve(Dashboard::new(bus.admin()).read_only().router()).await;
    let gate = Gate::new(&address.parse().unwrap(), usize::MAX).await;
    let mut page = Page::open(&format!("{}#dead", gate.url)).await;
    page.shows("summary p", "declined").await;
    page.shows("header .tag", "Read-only").await;

    gate.stall();
    page.shows(".stale #outage", "out of date").await;
    shop::fail(&bus, ["declined"]).await;
    gate.open();

    page.shows("#live", "Live").await;
    page.shows(".news", "now 2 dead letters").await;
    page.close().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_job_leads_to_its_history_and_its_dead_letter_can_be_edited() {
    let bus = busway::connect("memory:").history(Duration::from_hours(1)).await.unwrap();
    let pay = async |charge: shop::Charge| match &*charge.error {
        "" => Ok(()),
        error => Err(busway::permanent(error.to_owned())),
    };
    let _worker = bus.start(Endpoint::new("billing").handle(pay)).await.unwrap();
    for _ in 0..120 {
        bus.send(charge("")).tracked().await.unwrap();
    }
    let job = bus.send(charge(HOSTILE)).tracked().await.unwrap();
    job.result::<()>().await.unwrap_err();

    let mut page = open(&bus, "jobs").await;
    page.click(".pages button", "Next").await;
    page.shows(".pages button", "Previous").await;
    page.enter(".search input", "FAILED").await;
    page.click("td a", job.id()).await;
    page.shows(".causes", "dead at billing").await;
    assert_eq!(page.eval("document.querySelectorAll('main img').length").await, 0);

    page.click("nav a", "Dead letters").await;
    page.click("button", "Edit and replay").await;
    page.click("nav a", "Workers").await;
    page.shows("tbody tr", "billing").await;
    assert_eq!(page.eval("document.querySelectorAll('dialog[open]').length").await, 0);

    page.click("nav a", "Dead letters").await;
    page.click("button", "Edit and replay").await;
    page.eval(r#"document.querySelector("dialog textarea").value = '{"error":""}'"#).await;
    page.click("dialog button", "Replay").await;
    page.shows("#toast", "new body").await;
    job.result::<()>().await.unwrap();
    page.close().await;
}
