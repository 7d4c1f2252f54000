use std::time::Duration;

use super::sandbox::Sandbox;
use crate::support::process::{busway, run};
use crate::support::shop;

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_store_hands_a_lost_brokers_messages_to_a_program_and_then_to_a_new_broker() {
    let (old, new, store) =
        (Sandbox::redis().await, Sandbox::redis().await, Sandbox::redis().await);
    let bus = busway::connect(&old.url).store(&store.url).await.unwrap();
    let sending = bus.send(shop::charge("")).after(Duration::from_secs(3600));
    sending.schedule_key("remind-7").await.unwrap();
    drop(bus);
    old.remove().await;
    let on = async |url: &str, arguments: &str| {
        run(busway(url, arguments).env("BUSWAY_STORE", store.url.as_str())).await
    };

    let [listed] = &on("", "adopt --json").await.succeeds().rows()[..] else { panic!("one bus") };
    assert_eq!(listed["messages"], 1);
    let into_a_program = format!("adopt {} --into memory:shop", listed["bus"].as_str().unwrap());
    assert!(on("", &into_a_program).await.succeeds().out.starts_with("Moved 1 message from"));
    on("", "adopt memory:shop --into memory:shop").await.fails(2, "already belong");

    let url = new.url.as_str();
    on(url, "setup").await.succeeds();
    on(url, "adopt memory:shpo").await.fails(3, "did you mean `memory:shop`?");
    assert_eq!(on(url, "adopt memory:shop --json").await.succeeds().rows()[0]["adopted"], 1);
    assert_eq!(on(url, "scheduled list --json").await.succeeds().rows()[0]["key"], "remind-7");
    new.remove().await;
    store.remove().await;
}
