//! Stored marks and other programs depend on these values, so they must never change.

use busway::prelude::*;

use crate::support::*;

const ID: &str = "0199c82c-c000-7000-8000-000000000001";

/// The attempt at a foreign `Job`, and the attempts at the two events that it published.
async fn conversation(headers: &[(&str, &str)]) -> [Context; 3] {
    let (rig, notes) = (Rig::new(), Notes::<Context>::new());
    let announce = async |_: Job, ctx: Context, notes: State<Notes<Context>>| {
        notes.push(ctx.clone());
        ctx.publish_all([Done(0), Done(1)]).await
    };
    let listen = async |_: Done, ctx: Context, notes: State<Notes<Context>>| notes.push(ctx);
    let endpoint = jobs().state(notes.clone()).handle(announce).handle(listen);
    let _worker = rig.bus().await.start(endpoint).await.unwrap();
    rig.send_foreign(&[&[("type", "Job")], headers].concat(), "1").await;
    settle().await;
    notes.take().try_into().unwrap()
}

#[tokio::test(start_paused = true)]
async fn outgoing_ids_and_mark_keys_derive_as_the_book_says() {
    let [job, first, second] = conversation(&[("id", ID)]).await;
    assert_eq!(job.idempotency_key(), "0199c82c-c000-759a-86fc-64482b3e112e");
    assert_eq!(first.id(), "0199c82c-c000-7f87-b224-e232d74c0f9b");
    assert_eq!(second.id(), "0199c82c-c000-75c9-b629-725f32f72dbe");
    assert_eq!(first.idempotency_key(), "0199c82c-c000-73ad-8186-9695ab6f9237");
}

#[tokio::test(start_paused = true)]
async fn a_handlers_message_names_its_source_cause_and_conversation() {
    let [_, event, _] = conversation(&[("id", ID)]).await;
    assert_eq!((event.correlation_id(), event.causation_id()), (ID, Some(ID)));
    assert_eq!(event.headers().get("source"), Some("jobs"));

    let [_, event, _] = conversation(&[("id", ID), ("correlationid", "checkout-7")]).await;
    assert_eq!((event.correlation_id(), event.causation_id()), ("checkout-7", Some(ID)));

    let [_, event, _] = conversation(&[("id", "a\0b")]).await;
    assert_eq!((event.correlation_id(), event.causation_id()), ("a\u{fffd}b", Some("a\u{fffd}b")));
}

#[tokio::test(start_paused = true)]
async fn an_idempotency_key_plays_no_part_in_outgoing_ids() {
    let [_, event, _] = conversation(&[("id", ID), ("idempotencykey", "order-7")]).await;
    assert_eq!(event.id(), "0199c82c-c000-7f87-b224-e232d74c0f9b");
}
