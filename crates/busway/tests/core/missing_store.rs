use busway::prelude::*;
use busway::{Error, MemoryStore};

use crate::support::*;

const FIX: &str = "busway::connect(url).store(";

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_needs_a_store_fails_at_start() {
    let bus = Rig::new().without_store().bus().await;
    let endpoint = jobs().handle(ignore::<Job>).idempotent();
    let endpoint = endpoint.recurring("sweep", Schedule::every(secs(60)), Job(0));
    let [idempotent, recurring] = start_problems(&bus, endpoint).await.try_into().unwrap();
    assert_says(idempotent, &["`.idempotent()`", FIX]);
    assert_says(recurring, &["`.recurring(..)`", FIX]);
}

#[tokio::test(start_paused = true)]
async fn a_send_that_needs_a_store_fails_and_sends_nothing() {
    let rig = Rig::new().without_store();
    let bus = rig.bus().await;
    for (result, feature) in [
        (bus.send(Job(1)).after(secs(1)).schedule_key("k").await, "`.schedule_key(..)`"),
        (bus.send(Job(1)).idempotency_key("k").await, "`.idempotency_key(..)`"),
        (bus.publish(Done(1)).after(secs(1)).await, "a delayed event"),
        (bus.cancel("k").await.map(drop), "`cancel`"),
    ] {
        let error = result.unwrap_err();
        assert!(matches!(error, Error::NeedsStore(_)), "{error}");
        assert_says(error, &[feature, FIX]);
    }
    assert!(rig.sends.take().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_handler_learns_of_the_missing_store_at_its_send() {
    let bus = Rig::new().without_store().bus().await;
    let schedule = async |job: Job, ctx: Context| ctx.send(job).schedule_key("k").await;
    let _worker = bus.start(jobs().retry(Ladder::none()).handle(schedule)).await.unwrap();
    bus.send(Job(1)).await.unwrap();
    settle().await;
    assert_says(only_dead_letter(&bus).await.error(), &["`.schedule_key(..)`", FIX]);
}

#[tokio::test(start_paused = true)]
async fn a_delayed_command_and_skip_if_need_no_store() {
    let (bus, notes) = (Rig::new().without_store().bus().await, Notes::<Job>::new());
    let handler = note::<Job>.skip_if(async |job: Job| job == Job(0));
    let _worker = bus.start(jobs().state(notes.clone()).handle(handler)).await.unwrap();
    bus.send_all([Job(0), Job(1)]).after(secs(1)).await.unwrap();
    sleep(secs(2)).await;
    assert_eq!(notes.take(), [Job(1)]);
}

#[tokio::test(start_paused = true)]
async fn a_store_beside_the_broker_supplies_what_it_lacks() {
    let bus = Bus::builder(Rig::new().without_store().transport())
        .store(MemoryStore::new())
        .await
        .unwrap();
    let notes = Notes::<Job>::new();
    let endpoint = jobs().idempotent().state(notes.clone()).handle(note::<Job>);
    let _worker = bus.start(endpoint).await.unwrap();
    bus.send(Job(1)).after(secs(1)).schedule_key("k").await.unwrap();
    sleep(secs(2)).await;
    assert_eq!(notes.take(), [Job(1)]);
}
