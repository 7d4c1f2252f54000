use std::net::SocketAddr;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::ConnectInfo;
use axum::http::{HeaderName, Request, StatusCode};
use axum::response::Response;
use busway::Bus;
use busway_cli::Dashboard;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::support::shop::{self, counts};

const TOKEN: &str = "0123456789abcdef";

/// What the page itself sends from this machine: a POST if there is a body.
pub(crate) fn request(path: &str, body: Option<Value>) -> Request<Body> {
    let request = Request::builder().uri(path).method(if body.is_some() { "POST" } else { "GET" });
    (request.header("host", "localhost:8640").header("x-busway", "1"))
        .header("content-type", "application/json")
        .extension(ConnectInfo(SocketAddr::from(([127, 0, 0, 1], 50000))))
        .body(body.map_or(Body::empty(), |body| body.to_string().into()))
        .unwrap()
}

fn purge() -> Request<Body> {
    request("/api/purge", Some(json!({"endpoint": "billing", "among_first": 1})))
}

fn with(mut request: Request<Body>, headers: &[(&'static str, &str)]) -> Request<Body> {
    for (name, value) in headers {
        request.headers_mut().insert(HeaderName::from_static(name), value.parse().unwrap());
    }
    request
}

/// No connection is made: the address is only what the router is told.
fn from_afar(mut request: Request<Body>) -> Request<Body> {
    request.extensions_mut().insert(ConnectInfo(SocketAddr::from(([192, 0, 2, 1], 50000))));
    request
}

async fn answer(router: &Router, request: Request<Body>) -> Response {
    router.clone().oneshot(request).await.unwrap()
}

pub(crate) async fn json(router: &Router, request: Request<Body>) -> Value {
    let body = to_bytes(answer(router, request).await.into_body(), usize::MAX).await.unwrap();
    serde_json::from_slice(&body).unwrap_or_else(|_| panic!("{body:?}"))
}

async fn bus_with_a_dead_letter() -> Bus {
    let bus = busway::connect("memory:").await.unwrap();
    shop::fail(&bus, ["declined"]).await;
    bus
}

#[tokio::test]
async fn by_default_only_its_own_page_on_its_own_machine_is_answered() {
    let bus = bus_with_a_dead_letter().await;
    let router = Dashboard::new(bus.admin()).router();
    let (mut unmarked, mut from_nowhere) = (purge(), purge());
    unmarked.headers_mut().remove("x-busway");
    from_nowhere.extensions_mut().clear();
    for refused in [
        unmarked,
        from_nowhere,
        from_afar(purge()),
        with(purge(), &[("x-forwarded-for", "192.0.2.1")]),
        with(purge(), &[("host", "rebound.example")]),
        with(purge(), &[("host", "localhost.rebound.example:8640")]),
        with(purge(), &[("origin", "http://localhost:3000")]),
        with(purge(), &[("origin", "null")]),
        with(purge(), &[("sec-fetch-site", "same-site")]),
        with(purge(), &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]),
        with(request("/", None), &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "iframe")]),
    ] {
        let described = format!("{refused:?}");
        assert_eq!(answer(&router, refused).await.status(), StatusCode::FORBIDDEN, "{described}");
    }
    assert_eq!(counts(&bus).await, (0, 1));

    let own = with(purge(), &[("host", "[::1]:8640"), ("origin", "http://[::1]:8640")]);
    assert_eq!(json(&router, own).await["selected"], 1);
}

#[tokio::test]
async fn a_link_from_elsewhere_opens_the_page_under_a_strict_policy() {
    let router = Dashboard::new(bus_with_a_dead_letter().await.admin()).router();
    let link = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
    let page = answer(&router, with(request("/", None), &link)).await;
    assert_eq!(page.status(), StatusCode::OK);
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
}

#[tokio::test]
async fn a_token_is_needed_from_everywhere_and_serves_from_anywhere() {
    let admin = bus_with_a_dead_letter().await.admin();
    assert!(Dashboard::new(admin.clone()).token("").is_err());
    let dashboard = Dashboard::new(admin).token(TOKEN).unwrap().allow_host("ops.example");
    assert!(!format!("{dashboard:?}").contains(TOKEN));
    let router = dashboard.router();

    for wrong in ["", "Bearer ", "Bearer 0123456789abcde", "Bearer 0123456789abcdef0"] {
        let response = answer(&router, with(purge(), &[("authorization", wrong)])).await;
        assert_eq!(response.status(), StatusCode::UNAUTHORIZED);
    }
    let bearer = format!("Bearer {TOKEN}");
    let to = |host| from_afar(with(purge(), &[("authorization", &bearer), ("host", host)]));
    assert_eq!(answer(&router, to("other.example")).await.status(), StatusCode::FORBIDDEN);
    assert_eq!(json(&router, to("OPS.example:443")).await["selected"], 1);
}

#[tokio::test]
async fn a_read_only_dashboard_behind_a_login_shows_and_changes_nothing() {
    let bus = bus_with_a_dead_letter().await;
    let router = Dashboard::new(bus.admin()).behind_login().read_only().router();
    let overview = json(&router, from_afar(request("/api/overview", None))).await;
    assert_eq!(overview["endpoints"][0]["dead"], 1);
    for change in [
        "replay",
        "purge",
        "edit",
        "stop",
        "pause",
        "cancel",
        "run-now",
        "cancel-job",
        "unschedule",
    ] {
        let response = answer(&router, request(&format!("/api/{change}"), Some(json!({})))).await;
        assert_eq!(response.status(), StatusCode::FORBIDDEN);
    }
}

#[tokio::test]
async fn the_sample_is_bounded_and_a_group_reaches_past_it_but_not_to_later_deaths() {
    let bus = busway::connect("memory:").await.unwrap();
    shop::fail(&bus, (0..1500).map(|order| format!("order {order} is late"))).await;
    let router = Dashboard::new(bus.admin()).router();
    let sample = json(&router, request("/api/dead?endpoint=billing", None)).await;
    let group = &sample["groups"][0];
    assert_eq!([&sample["total"], &sample["read"], &group["count"]], [1500, 1000, 1000]);
    let rest = json(&router, request("/api/dead?endpoint=billing&skip=1000", None)).await;
    let found = json(&router, request("/api/dead?endpoint=billing&search=ORDER+1499", None)).await;
    assert_eq!([&rest["read"], &found["read"], &found["total"]], [500, 1, 1500]);

    shop::fail(&bus, ["order 1500 is late"]).await;
    let selection = json!({"endpoint": "billing", "among_first": 1500, "cause": group["cause"]});
    assert_eq!(json(&router, request("/api/purge", Some(selection))).await["selected"], 1500);
    assert_eq!(counts(&bus).await, (0, 1));

    let stale =
        json!({"endpoint": "billing", "among_first": 1500, "seen_at": "2020-01-01T00:00:00Z"});
    assert_eq!(json(&router, request("/api/purge", Some(stale))).await["selected"], 0);
}

#[tokio::test(start_paused = true)]
async fn all_are_replayed_although_the_workers_clock_is_ahead() {
    let bus = busway::connect("memory:").await.unwrap();
    // The bus follows tokio's clock, which this takes a day past the system's.
    tokio::time::advance(std::time::Duration::from_hours(24)).await;
    shop::fail(&bus, ["declined"; 3]).await;
    let router = Dashboard::new(bus.admin()).router();
    let sample = json(&router, request("/api/dead?endpoint=billing", None)).await;
    let all = json!({"endpoint": "billing", "among_first": 3, "seen_at": sample["seen_at"]});
    assert_eq!(json(&router, request("/api/replay", Some(all))).await["selected"], 3);
}

/// Purges the group with this title, and says how many letters that deleted.
async fn purge_group(router: &Router, sample: &Value, parts: Value) -> Value {
    let mut causes = sample["groups"].as_array().unwrap().iter().map(|group| &group["cause"]);
    let cause = causes.find(|cause| cause["parts"] == parts).expect("a group with that title");
    let selection = json!({"endpoint": "billing", "among_first": sample["total"], "cause": cause});
    json(router, request("/api/purge", Some(selection))).await["selected"].clone()
}

#[tokio::test]
async fn codes_split_a_group_and_ids_do_not() {
    let bus = busway::connect("memory:").await.unwrap();
    let error =
        |order: usize| format!("order {order}: provider returned {}", [503, 402][order / 180]);
    shop::fail(&bus, (0..300).map(error)).await;
    let router = Dashboard::new(bus.admin()).router();
    let sample = json(&router, request("/api/dead?endpoint=billing", None)).await;
    let [first, second] = &sample["groups"].as_array().unwrap()[..] else { panic!("{sample}") };
    assert_eq!([&first["count"], &first["gaps"][0]["words"], &second["count"]], [180, 180, 120]);

    let title = json!(["order ", ": provider returned 503"]);
    assert_eq!(purge_group(&router, &sample, title).await, 180);
    let left = bus.admin().dead_letters("billing").error_contains("returned 402").list().await;
    assert_eq!((left.unwrap().len(), counts(&bus).await), (120, (0, 120)));
}

#[tokio::test]
async fn a_group_leaves_alone_a_code_that_comes_only_after_the_sample() {
    let bus = busway::connect("memory:").await.unwrap();
    shop::fail(&bus, ["provider returned 503"; 1010]).await;
    shop::fail(&bus, ["provider returned 402"; 5]).await;
    let router = Dashboard::new(bus.admin()).router();
    let sample = json(&router, request("/api/dead?endpoint=billing", None)).await;
    assert_eq!(purge_group(&router, &sample, json!(["provider returned 503"])).await, 1010);
    assert_eq!(counts(&bus).await, (0, 5));
}
