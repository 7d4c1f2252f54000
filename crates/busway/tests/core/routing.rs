use busway::prelude::*;

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
struct Unrouted;

/// The endpoints that have a message waiting.
async fn recipients(bus: &Bus) -> Vec<String> {
    let mut names = Vec::new();
    for queue in bus.admin().endpoints().await.unwrap() {
        if bus.admin().depth(&queue.name).await.unwrap().ready > 0 {
            names.push(queue.name);
        }
    }
    names
}

async fn start_and_stop(bus: &Bus, name: &str) {
    let endpoint = Endpoint::new(name).handle(ignore::<Job>).handle(ignore::<Unrouted>);
    bus.start(endpoint).await.unwrap().shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_sends_own_endpoint_comes_before_the_route() {
    let bus = busway::connect("memory:").route::<Job>("routed").await.unwrap();
    bus.send(Job(1)).to("chosen").await.unwrap();
    assert_eq!(recipients(&bus).await, ["chosen"]);
}

#[tokio::test(start_paused = true)]
async fn the_route_comes_before_the_types_endpoint() {
    let bus = busway::connect("memory:").route::<Job>("routed").await.unwrap();
    bus.send(Job(1)).await.unwrap();
    assert_eq!(recipients(&bus).await, ["routed"]);
}

#[tokio::test(start_paused = true)]
async fn the_types_endpoint_comes_before_a_started_one() {
    let bus = memory().await;
    start_and_stop(&bus, "started").await;
    bus.send(Job(1)).await.unwrap();
    assert_eq!(recipients(&bus).await, ["jobs"]);
}

#[tokio::test(start_paused = true)]
async fn the_started_endpoint_comes_last_and_outlasts_its_worker() {
    let bus = memory().await;
    start_and_stop(&bus, "started").await;
    bus.send(Unrouted).await.unwrap();
    assert_eq!(recipients(&bus).await, ["started"]);
}

#[tokio::test(start_paused = true)]
async fn no_endpoint_or_several_is_an_error_that_gives_the_three_fixes() {
    let bus = memory().await;
    let fixes = ["Unrouted", "#[message(to = ", ".to(", ".route::<"];
    assert_says(bus.send(Unrouted).await.unwrap_err(), &fixes);

    start_and_stop(&bus, "east").await;
    start_and_stop(&bus, "west").await;
    let error = bus.send(Unrouted).await.unwrap_err();
    assert_says(&error, &fixes);
    assert_says(&error, &["east", "west"]);
    assert!(recipients(&bus).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_bad_endpoint_name_is_refused_in_a_route_and_in_a_send() {
    let error = busway::connect("memory:").route::<Job>("a.b").await.unwrap_err();
    assert_says(error, &["\"a.b\" cannot name an endpoint"]);
    let error = memory().await.send(Job(1)).to("x".repeat(33)).await.unwrap_err();
    assert_says(error, &["cannot name an endpoint", "32"]);
}
