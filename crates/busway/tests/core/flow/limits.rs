use std::time::Duration;

use busway::handler::Configured;
use busway::prelude::*;

use crate::support::*;

type Starts = Notes<(u32, Instant)>;

/// A handler that notes when it starts, and then takes this long.
fn taking(time: Duration, starts: &Starts) -> Configured<Job> {
    let starts = starts.clone();
    let handler = move |Job(number): Job| {
        starts.push((number, Instant::now()));
        sleep(time)
    };
    handler.configured()
}

/// Three workers with a bus each, a round trip of 1 ms from the broker.
async fn three_workers(endpoint: impl Fn() -> Endpoint) -> (Bus, Vec<Worker>) {
    let (rig, mut workers) = (Rig::new().with_round_trip(millis(1)), Vec::new());
    for _ in 0..3 {
        workers.push(rig.bus().await.start(endpoint()).await.unwrap());
    }
    (rig.bus().await, workers)
}

/// The most of these times that lie within any stretch of that length.
fn most_within(stretch: Duration, starts: &[(u32, Instant)]) -> usize {
    let count = |from| {
        starts[from..]
            .iter()
            .take_while(move |it: &&(u32, Instant)| it.1 < starts[from].1 + stretch)
            .count()
    };
    (0..starts.len()).map(count).max().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_rate_is_never_passed_and_is_reached_within_a_tenth() {
    for (count, period) in
        [(1, secs(1)), (10, secs(1)), (200, secs(1)), (600, secs(1)), (30, secs(60))]
    {
        let starts = Starts::new();
        let limited = || taking(millis(20), &starts).rate_by(|_| "all", Rate::new(count, period));
        let (bus, _workers) = three_workers(|| jobs().handle(limited())).await;
        bus.send_all((0..count * 12).map(Job)).await.unwrap();
        sleep(period * 10).await;

        let starts = starts.take();
        assert_eq!(most_within(period, &starts), count as usize);
        assert!(starts.len() as u32 >= count * 9, "{} at {count} in {period:?}", starts.len());
    }
}

#[tokio::test(start_paused = true)]
async fn what_idle_workers_kept_of_a_limit_is_soon_there_for_a_busy_one() {
    let (rig, starts) = (Rig::new(), Starts::new());
    let endpoint = || {
        let handler = taking(millis(100), &starts).concurrency_by(|_| "all", 32);
        jobs().handle(handler.rate_by(|_| "all", Rate::per_second(1000)))
    };
    let bus = rig.bus().await;
    let first = bus.start(endpoint()).await.unwrap();
    bus.send_all((0..4).map(Job)).await.unwrap();
    sleep(millis(150)).await;
    first.shutdown().await.unwrap();

    let _second = rig.bus().await.start(endpoint()).await.unwrap();
    bus.send_all((0..2000).map(Job)).await.unwrap();
    sleep(secs(2)).await;
    assert!((28..=32).contains(&most_within(millis(100), &starts.take())));
    sleep(secs(1)).await;
    assert_eq!(most_within(millis(100), &starts.take()), 32);
}

#[tokio::test(start_paused = true)]
async fn many_lines_share_one_rate_and_all_get_turns() {
    let starts = Starts::new();
    let limited = || {
        let handler = taking(millis(20), &starts).fair_by(|job| job.0 % 50);
        handler.concurrency_by(|job| job.0 % 50, 1).rate_by(|_| "all", Rate::per_second(20))
    };
    let (bus, _workers) = three_workers(|| jobs().handle(limited())).await;
    bus.send_all((0..1000).map(Job)).await.unwrap();
    sleep(secs(20)).await;

    let starts = starts.take();
    assert_eq!(most_within(secs(1), &starts), 20);
    assert!(starts.len() >= 360, "{}", starts.len());
    assert!((0..50).all(|key| starts.iter().any(|it| it.0 % 50 == key)));
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_limit_is_never_passed_and_is_kept_full() {
    for (limit, tenants) in [(1, 1), (5, 1), (5, 40), (100, 3)] {
        let starts = Starts::new();
        let limited = || {
            taking(millis(100), &starts)
                .concurrency_by(move |job| job.0 % tenants, 1000)
                .concurrency_by(|_| "all", limit)
        };
        let (bus, _workers) = three_workers(|| jobs().handle(limited())).await;
        bus.send_all((0..limit as u32 * 40).map(Job)).await.unwrap();
        sleep(secs(3)).await;

        let starts = starts.take();
        assert_eq!(most_within(millis(100), &starts), limit);
        assert!(starts.len() >= limit * 27, "{} with {limit} among {tenants}", starts.len());
    }
}

#[tokio::test(start_paused = true)]
async fn a_lone_key_uses_every_slot_and_a_quiet_one_waits_for_one_handler() {
    let starts = Starts::new();
    let bus = memory().await;
    let handler = taking(millis(100), &starts).fair_by(|job| job.0 / 100_000);
    let _worker = bus.start(jobs().handle(handler)).await.unwrap();
    bus.send_all((0..3000).map(Job)).await.unwrap();
    sleep(millis(1050)).await;
    assert_eq!(most_within(millis(100), &starts.take()), 64);

    let sent = Instant::now();
    bus.send(Job(100_000)).await.unwrap();
    sleep(secs(1)).await;

    let (_, began) = starts.take().into_iter().find(|it| it.0 == 100_000).unwrap();
    assert!(began - sent <= millis(150), "{:?}", began - sent);
}

#[tokio::test(start_paused = true)]
async fn what_gathered_while_no_worker_ran_is_held_to_the_rate() {
    let (bus, starts) = (memory().await, Starts::new());
    bus.send_all((0..500).map(Job)).await.unwrap();
    for _ in 0..3 {
        let handler = taking(millis(1), &starts).rate_by(|_| "all", Rate::per_second(10));
        let worker = bus.start(jobs().handle(handler)).await.unwrap();
        sleep(millis(2500)).await;
        worker.shutdown().await.unwrap();
        sleep(secs(600)).await;
    }
    assert_eq!(most_within(secs(1), &starts.take()), 10);
}

#[tokio::test(start_paused = true)]
async fn a_permit_is_kept_for_as_long_as_its_handler_runs() {
    let starts = Starts::new();
    let limited = || taking(secs(300), &starts).concurrency_by(|_| "all", 1);
    let (bus, _workers) = three_workers(|| jobs().timeout(secs(400)).handle(limited())).await;
    bus.send_all((0..3).map(Job)).await.unwrap();
    sleep(secs(1000)).await;

    let starts = starts.take();
    assert_eq!((starts.len(), most_within(secs(300), &starts)), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn a_keys_outage_of_an_hour_dead_letters_nothing_and_then_all_runs() {
    let (bus, done, up_at) = (memory().await, Notes::<u32>::new(), Instant::now() + secs(3600));
    let call = async move |Job(number), done: State<Notes<u32>>| {
        (number % 2 == 1 || Instant::now() >= up_at).then(|| done.push(number)).ok_or("it is down")
    };
    let handler = call.breaker_by(|job| job.0 % 2, CircuitBreaker::default());
    let _worker = bus.start(jobs().state(done.clone()).handle(handler)).await.unwrap();
    bus.send_all((0..200).map(Job)).await.unwrap();
    sleep(secs(1)).await;
    assert_eq!(done.take().len(), 100);

    sleep(secs(3700)).await;
    assert_eq!((done.take().len(), depth(&bus).await.dead), (100, 0));
}

#[tokio::test(start_paused = true)]
async fn an_ordered_endpoint_keeps_its_order_under_a_rate() {
    let starts = Starts::new();
    let limited = || taking(millis(5), &starts).rate_by(|_| "all", Rate::per_second(10));
    let (bus, _workers) = three_workers(|| jobs().ordered().handle(limited())).await;
    bus.send_all((0..60).map(|it| bus.send(Job(it)).partition_key(it % 3))).await.unwrap();
    sleep(secs(7)).await;

    let starts = starts.take();
    assert_eq!((starts.len(), most_within(secs(1), &starts)), (60, 10));
    assert!((0..3).all(|key| starts.iter().map(|it| it.0).filter(|it| it % 3 == key).is_sorted()));
}

#[tokio::test(start_paused = true)]
async fn of_the_messages_that_wait_only_the_first_asks_again_and_seldom() {
    let (rig, starts) = (Rig::new(), Starts::new());
    let bus = rig.bus().await;
    let handler = taking(millis(1), &starts).rate_by(|_| "all", Rate::per_hour(1));
    let _worker = bus.start(jobs().handle(handler)).await.unwrap();
    bus.send_all((0..1000).map(Job)).await.unwrap();
    sleep(secs(1790)).await;

    let [first] = bus.admin().peek_key("jobs", "all", 1).await.unwrap().try_into().unwrap();
    assert_eq!(first.headers.get(busway::header::HELD), Some("6 all is at its rate of 1 in 3600s"));
    assert_eq!(bus.admin().keys("jobs", 9).await.unwrap()[0].waiting, 999);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_raises_a_rate_is_felt_within_minutes() {
    let (bus, starts) = (memory().await, Starts::new());
    bus.send_all((0..100).map(Job)).await.unwrap();
    for (rate, started) in [(Rate::new(1, secs(86_400)), 1), (Rate::per_second(100), 99)] {
        let handler = taking(millis(1), &starts).rate_by(|_| "all", rate);
        let worker = bus.start(jobs().handle(handler)).await.unwrap();
        sleep(secs(310)).await;
        worker.shutdown().await.unwrap();
        assert_eq!(starts.take().len(), started);
    }
}
