use std::time::Duration;

use busway::prelude::*;

use crate::support::*;

#[derive(Clone)]
struct Pool;

#[derive(Serialize, Deserialize, Command)]
struct Original;

#[derive(Serialize, Deserialize, Command)]
#[message(name = "Original")]
struct Impostor;

async fn needs_pool(_: Job, _: State<Pool>) {}

#[tokio::test(start_paused = true)]
async fn every_problem_is_listed_at_once_with_its_fix() {
    let endpoints = [
        jobs().handle(needs_pool).handle(ignore::<Job>),
        Endpoint::new("mail").handle(ignore::<Done>).handle(async |_: Done| {}),
        Endpoint::new("Bad Name").handle(ignore::<Original>).handle(ignore::<Impostor>),
        Endpoint::new("idle"),
    ];
    let expected: [&[&str]; 6] = [
        &["`jobs`", "needs_pool", "State<core::start::Pool>", "add `.state(..)`"],
        &["`jobs`", "needs_pool", "ignore", "the command `Job`", "keep one"],
        &["`mail`", "`Done`", ".named("],
        &["\"Bad Name\"", "lower-case letters"],
        &["`idle`", ".handle(..)"],
        &["::Original`", "Impostor`", "#[message(name = "],
    ];
    let problems = start_problems(&memory().await, endpoints).await;
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, phrases) in problems.iter().zip(expected) {
        assert_says(problem, phrases);
    }
}

#[tokio::test(start_paused = true)]
async fn each_bad_setting_is_named() {
    let good = || jobs().handle(ignore::<Job>);
    let hourly = || Schedule::every(secs(3600));
    let bus = memory().await;
    for (endpoint, phrase) in [
        (good().concurrency(0), ".concurrency(..)"),
        (good().fetch_batch(0), ".fetch_batch(..)"),
        (good().poll(Duration::ZERO), ".poll(..)"),
        (good().timeout(Duration::ZERO), ".timeout(..)"),
        (good().keep_marks(Duration::ZERO), ".keep_marks(..)"),
        (good().lease(millis(99)), ".lease(..)"),
        (good().lease(Duration::MAX), ".lease(..)"),
        (good().retry(Ladder::exponential(secs(1), 100)), ".capped_at(..)"),
        (good().state(Pool).state(Pool), "wrap one in a struct"),
        (good().handle(ignore::<Done>).unsubscribe::<Done>(), "unsubscribes from `Done`"),
        (good().recurring("sweep", Schedule::cron("soon", "UTC"), Job(1)), "\"soon\""),
        (good().recurring("a", hourly(), Job(1)).recurring("a", hourly(), Job(2)), "rename one"),
    ] {
        let [problem] = start_problems(&bus, endpoint).await.try_into().unwrap();
        assert_says(problem, &["endpoint `jobs`", phrase]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handlers_bad_setting_names_the_handler() {
    let bus = memory().await;
    for handler in [
        needs_pool.named(""),
        needs_pool.timeout(Duration::ZERO),
        needs_pool.retry(Ladder::new([Duration::MAX])),
    ] {
        assert_says(
            &start_problems(&bus, jobs().state(Pool).handle(handler)).await[0],
            &["needs_pool"],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_state_of_a_check_and_of_a_reaction_is_looked_for_too() {
    let bus = memory().await;
    let check = async |_: Job, _: State<Pool>| false;
    for handler in [ignore::<Job>.skip_if(check), ignore::<Job>.on_exhausted(needs_pool)] {
        assert_says(&start_problems(&bus, jobs().handle(handler)).await[0], &["Pool>`"]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_endpoint_or_one_given_twice_is_a_problem() {
    let bus = memory().await;
    assert_says(&start_problems(&bus, []).await[0], &["no endpoint"]);
    let twice = [jobs().handle(ignore::<Job>), jobs().handle(ignore::<Done>)];
    assert_says(&start_problems(&bus, twice).await[0], &["`jobs`", "twice"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_creates_nothing_and_reads_well_from_main() {
    let bus = memory().await;
    let endpoints = [jobs().handle(ignore::<Job>), Endpoint::new("idle")];
    let error = BoxError::from(bus.start(endpoints).await.unwrap_err());
    assert_says(format!("{error:?}"), &["the worker cannot start:\n  - endpoint `idle`"]);
    assert_eq!(bus.admin().endpoints().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn the_longest_settings_overflow_nothing() {
    let (bus, notes) = (memory().await, Notes::<Job>::new());
    let slow = async |job: Job, notes: State<Notes<Job>>| {
        sleep(secs(1)).await;
        notes.push(job);
    };
    let forever = Duration::MAX;
    let endpoint = jobs().timeout(forever).poll(forever).shutdown_timeout(forever);
    let endpoint = endpoint.idempotent().keep_marks(forever).fetch_batch(usize::MAX);
    let worker = bus.start(endpoint.state(notes.clone()).handle(slow)).await.unwrap();
    bus.send(Job(1)).expires_in(forever).await.unwrap();
    sleep(secs(2)).await;
    worker.shutdown().await.unwrap();
    assert_eq!(notes.take(), [Job(1)]);
}
