//! Many schedules and many keys.

use busway::prelude::*;
use busway::store::Scan;

use crate::support::*;

async fn schedules_tick_once_each_among_three_buses_and_can_end_themselves(count: u32) {
    let (rig, notes) = (Rig::new(), Notes::<Job>::new());
    let buses = [rig.bus().await, rig.bus().await, rig.bus().await];
    let digest = async |job: Job, bus: State<Bus>, notes: State<Notes<Job>>| {
        notes.push(job);
        if job.0 >= 10 { bus.unschedule(job.0).await.map(drop) } else { Ok(()) }
    };
    let endpoint = jobs().state(buses[0].clone()).state(notes.clone()).handle(digest);
    let _worker = buses[1].start(endpoint).await.unwrap();
    for customer in 0..count {
        buses[2].schedule(customer, Schedule::every(secs(60)), Job(customer)).await.unwrap();
    }
    sleep(secs(60) + millis(1)).await;
    assert_eq!(notes.take().len(), count as usize);
    sleep(secs(180)).await;
    assert_eq!(notes.take().len(), 30);
    assert_eq!(buses[0].admin().schedules().await.unwrap().len(), 10);
}

async fn keys_that_are_idle_leave_nothing_in_the_store(count: u32) {
    let (bus, notes) = (memory().await, Notes::<Job>::new());
    let key = |job: &Job| job.0;
    let handler =
        note::<Job>.fair_by(key).concurrency_by(key, 50).rate_by(key, Rate::per_second(500));
    let handler = handler.breaker_by(key, CircuitBreaker::default());
    let _worker = bus.start(jobs().state(notes.clone()).handle(handler)).await.unwrap();
    let store = bus.store().unwrap();
    let has_records = async |kind| {
        let scope = format!("{}/jobs", store.bus());
        !store.backend().scan(&Scan::of(kind, &scope, 1)).await.unwrap().records.is_empty()
    };

    bus.send_all((0..count).map(Job)).await.unwrap();
    sleep(secs(5)).await;
    assert_eq!(notes.take().len(), count as usize);
    assert!(has_records("rate").await);

    sleep(secs(60)).await;
    for kind in ["rate", "concurrency", "breaker"] {
        assert!(!has_records(kind).await, "{kind}");
    }
    assert!(bus.admin().keys("jobs", 1).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_thousand_schedules() {
    schedules_tick_once_each_among_three_buses_and_can_end_themselves(1000).await;
}

#[tokio::test(start_paused = true)]
async fn a_thousand_keys() {
    keys_that_are_idle_leave_nothing_in_the_store(1000).await;
}

mod slow {
    use super::*;

    #[tokio::test(start_paused = true)]
    #[ignore = "takes a minute"]
    async fn a_hundred_thousand_schedules() {
        schedules_tick_once_each_among_three_buses_and_can_end_themselves(100_000).await;
    }

    #[tokio::test(start_paused = true)]
    #[ignore = "takes a minute"]
    async fn two_hundred_thousand_keys() {
        keys_that_are_idle_leave_nothing_in_the_store(200_000).await;
    }
}
