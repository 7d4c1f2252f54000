use busway::prelude::*;

use crate::support::*;

/// Runs jobs under the default breaker. Gives how many good ones had run after 40 s, and the
/// attempts of each dead letter after an hour.
async fn run(count: u32, is_bad: fn(u32) -> bool) -> (usize, Vec<u32>) {
    let (bus, good) = (memory().await, Notes::<()>::new());
    bus.send_all((0..count).map(Job)).await.unwrap();
    let work = async move |Job(number), good: State<Notes<()>>| {
        sleep(millis(5)).await;
        (!is_bad(number)).then(|| good.push(())).ok_or("this one is bad")
    };
    let endpoint = jobs().state(good.clone()).circuit_breaker(CircuitBreaker::default());
    let _worker = bus.start(endpoint.handle(work)).await.unwrap();
    sleep(secs(40)).await;
    let early = good.take().len();
    sleep(secs(3600)).await;
    (early, dead_letters(&bus).await.iter().map(|letter| letter.attempts()).collect())
}

#[tokio::test(start_paused = true)]
async fn good_messages_run_and_bad_ones_reach_the_end_of_their_ladders() {
    assert_eq!(run(1100, |number| number < 100).await, (1000, vec![6; 100]));
    assert_eq!(run(1100, |number| (500..600).contains(&number)).await, (1000, vec![6; 100]));
    assert_eq!(run(1100, |number| number % 11 == 10).await, (1000, vec![6; 100]));
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_an_hour_dead_letters_nothing() {
    assert_eq!(run(100, |_| true).await, (0, vec![]));
}
