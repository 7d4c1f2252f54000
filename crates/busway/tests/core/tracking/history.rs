use busway::history::Happening::{self, Dead, Duplicate, Handled, Scheduled, Sent};
use busway::prelude::*;

use crate::support::*;

async fn story(bus: &Bus, term: &str) -> Vec<Happening> {
    sleep(secs(1)).await;
    bus.admin().trace(term).await.unwrap().entries.iter().map(|entry| entry.event).collect()
}

#[tokio::test(start_paused = true)]
async fn a_conversation_can_be_joined_from_outside_and_expires() {
    let bus = busway::connect("memory:").history_with_bodies(secs(3600)).await.unwrap();
    let refuse_two =
        async |Job(number)| if number == 2 { Err(busway::permanent("no")) } else { Ok(()) };
    let _worker = bus.start(jobs().handle(refuse_two)).await.unwrap();
    for _ in 0..2 {
        bus.send(Job(1)).correlation_id("order-7").idempotency_key("once").await.unwrap();
        sleep(secs(1)).await;
    }
    bus.send(Job(2)).correlation_id("order-7").schedule_key("k").after(millis(10)).await.unwrap();
    bus.send(Job(3)).await.unwrap();

    assert_eq!(story(&bus, "once").await, [Sent, Handled, Sent, Duplicate, Scheduled, Sent, Dead]);
    let first = &bus.admin().trace("order-7").await.unwrap().entries[0];
    assert_eq!(first.body.as_deref(), Some("1"));
    assert!(first.process.ends_with(&format!(":{}", std::process::id())));

    sleep(secs(3600)).await;
    assert_eq!(story(&bus, "order-7").await, []);
}

#[tokio::test(start_paused = true)]
async fn a_key_is_found_across_volumes_and_a_common_one_is_cut() {
    let bus = busway::connect("memory:").history(secs(3600)).await.unwrap();
    let key = |number| if number % 2000 == 0 { "rare" } else { "common" };
    bus.send_all((0..5000).map(|it| bus.send(Job(it)).partition_key(key(it)))).await.unwrap();

    assert_eq!(story(&bus, "rare").await, [Sent; 3]);
    let common = bus.admin().trace("common").await.unwrap();
    assert_eq!((common.entries.len(), common.is_cut), (50, true));
}

#[tokio::test(start_paused = true)]
async fn history_is_off_by_default_and_needs_a_store() {
    let bus = memory().await;
    bus.send(Job(1)).correlation_id("order-7").await.unwrap();
    assert_eq!(story(&bus, "order-7").await, []);

    let storeless = Bus::builder(Rig::new().without_store().transport()).history(secs(1));
    assert_says(storeless.await.unwrap_err(), &["`.history(..)` needs a store"]);
}
