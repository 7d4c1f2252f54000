use std::time::Duration;

use busway::envelope::{MAX_BODY_BYTES, MAX_DELAY, MAX_HEADER_BYTES};
use busway::prelude::*;
use busway::{DeadReason, Error};

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs")]
struct Text(String);

fn text_with_body_of(bytes: usize) -> Text {
    Text("x".repeat(bytes - r#""""#.len()))
}

#[tokio::test(start_paused = true)]
async fn what_is_past_a_limit_is_refused_with_the_limit_and_not_sent() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    let job = || bus.send(Job(1));
    for (result, phrase) in [
        (bus.send(text_with_body_of(MAX_BODY_BYTES + 1)).await, "8 MiB"),
        (job().header("note", "x".repeat(MAX_HEADER_BYTES)).await, "32 KiB"),
        (job().header("note", "a\0b").await, "NUL"),
        (job().header("", "x").await, "empty"),
        (job().header("type", "Other").await, "Busway's own"),
        (job().header("busway-attempts", 9).await, "Busway's own"),
        (job().partition_key("k".repeat(256)).await, "255"),
        (job().idempotency_key("").await, "idempotency key is empty"),
        (job().schedule_key("a\0b").await, "NUL"),
        (job().after(MAX_DELAY + millis(1)).await, "ten years"),
        (job().after(Duration::MAX).expires_in(Duration::MAX).await, "ten years"),
    ] {
        let error = result.unwrap_err();
        assert!(matches!(error, Error::Invalid { .. }), "{error}");
        assert_says(error, &["cannot be sent", phrase]);
    }
    assert!(rig.sends.take().is_empty());
}

#[tokio::test(start_paused = true)]
async fn one_invalid_message_stops_a_whole_send_all_and_is_located() {
    let rig = Rig::new();
    let texts = [10, MAX_BODY_BYTES + 1, 10].map(text_with_body_of);
    assert_says(rig.bus().await.send_all(texts).await.unwrap_err(), &["Text at position 1"]);
    assert!(rig.sends.take().is_empty());
}

#[tokio::test(start_paused = true)]
async fn many_messages_cannot_be_given_one_identity() {
    let bus = memory().await;
    for name in ["id", "idempotencykey"] {
        assert_says(bus.send_all([Job(1), Job(2)]).header(name, "k").await.unwrap_err(), &[name]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_at_the_limits_is_still_handled_after_a_long_error() {
    let (bus, sizes) = (memory().await, Notes::<usize>::new());
    let handler = async |Text(text): Text, ctx: Context, sizes: State<Notes<usize>>| {
        sizes.push(text.len() + 2);
        if ctx.attempt() == 1 { Err("\0".repeat(10_000)) } else { Ok(()) }
    };
    let _worker = bus.start(jobs().state(sizes.clone()).handle(handler)).await.unwrap();
    let note = "x".repeat(MAX_HEADER_BYTES - 80);
    bus.send(text_with_body_of(MAX_BODY_BYTES)).header("note", note).await.unwrap();
    sleep(secs(2)).await;
    assert_eq!(sizes.take(), [MAX_BODY_BYTES; 2]);
}

#[tokio::test(start_paused = true)]
async fn what_arrives_past_a_limit_is_dead_at_once_with_its_bytes() {
    let huge = format!("{:?}", "x".repeat(MAX_BODY_BYTES));
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let long_note = "x".repeat(2 * MAX_HEADER_BYTES);
    for (note, body, phrase) in
        [("", huge, "8 MiB"), ("", deep, "nested"), (&long_note, r#""x""#.into(), "32 KiB")]
    {
        let rig = Rig::new();
        let bus = rig.bus().await;
        let _worker = bus.start(jobs().handle(ignore::<Text>)).await.unwrap();
        rig.send_foreign(&[("type", "Text"), ("note", note)], body.clone()).await;
        settle().await;
        let letter = only_dead_letter(&bus).await;
        assert_eq!(letter.reason(), DeadReason::Malformed);
        assert_says(letter.error(), &[phrase]);
        assert!(letter.envelope().body == body);
    }
}
