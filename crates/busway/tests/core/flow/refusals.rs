use busway::Error;
use busway::prelude::*;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_limit_of_zero_or_a_missing_store_fails_at_start() {
    let handler =
        ignore::<Job>.concurrency_by(|job| job.0, 0).rate_by(|job| job.0, Rate::per_second(0));
    let bus = Rig::new().without_store().bus().await;
    assert_says(
        start_problems(&bus, jobs().handle(handler)).await.join("\n"),
        &["`.concurrency_by(..)` of zero", "`.rate_by(..)` that must allow", "connect(url).store("],
    );
}

#[tokio::test(start_paused = true)]
async fn a_zero_or_a_panic_in_one_messages_limit_fails_only_that_message() {
    let (bus, notes) = (memory().await, Notes::<Job>::new());
    let handler = note::<Job>
        .concurrency_by(|job| 6 / (job.0 % 3 + job.0 / 3), |job: &Job| job.0 as usize - 1);
    let _worker =
        bus.start(jobs().retry(Ladder::none()).state(notes.clone()).handle(handler)).await.unwrap();
    bus.send_all([0, 1, 2].map(Job)).await.unwrap();
    sleep(secs(1)).await;

    assert_eq!(notes.take(), [Job(2)]);
    let errors = String::from_iter(dead_letters(&bus).await.iter().map(|it| it.error()));
    assert_says(errors, &["panicked", "of zero"]);
}

#[tokio::test(start_paused = true)]
async fn keys_of_any_length_or_content_stay_apart() {
    let (bus, notes) = (memory().await, Notes::<Job>::new());
    let key = |job: &Job| format!("{}\0\u{1f}{}", "é".repeat(5000), job.0 % 2);
    let handler = note::<Job>.rate_by(key, Rate::per_hour(1));
    let _worker = bus.start(jobs().state(notes.clone()).handle(handler)).await.unwrap();
    bus.send_all((0..6).map(Job)).await.unwrap();
    sleep(secs(1)).await;

    assert_eq!(notes.take().len(), 2);
    assert_eq!(bus.admin().purge_key("jobs", &key(&Job(1))).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_send_that_cannot_work_says_why() {
    let (bus, bare) = (memory().await, Rig::new().without_store().bus().await);
    let (long, minutely) = ("k".repeat(300), || Schedule::every(secs(60)));
    for (result, phrase) in [
        (bus.send(Job(1)).debounce(&long, secs(1), secs(2)).await, "key to debounce by"),
        (bus.send(Job(1)).debounce("k", secs(2), secs(1)).await, "`quiet` must be"),
        (bus.send(Job(1)).unique(&long).await.map(drop), "unique key"),
        (bus.send(Job(1)).partition_key("k").priority(Priority::High).await, "remove one of them"),
        (bus.schedule(&long, minutely(), Job(1)).await, "the limit is 240"),
        (bus.schedule("s", Schedule::cron("nonsense", "UTC"), Job(1)).await, "the schedule \"s\""),
    ] {
        assert_says(result.unwrap_err(), &[phrase]);
    }
    for result in [
        bare.send(Job(1)).debounce("k", secs(1), secs(2)).await,
        bare.send(Job(1)).unique("k").await.map(drop),
        bare.schedule("s", minutely(), Job(1)).await,
    ] {
        assert!(matches!(result, Err(Error::NeedsStore(_))), "{result:?}");
    }
}
