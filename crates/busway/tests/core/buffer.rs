use crate::support::*;

/// Works for as many seconds as the job's number.
async fn work(Job(seconds): Job) {
    if seconds > 0 {
        sleep(secs(seconds.into())).await;
    }
}

#[tokio::test(start_paused = true)]
async fn quick_handlers_get_full_batches() {
    let rig = Rig::new().with_round_trip(millis(1));
    let bus = rig.bus().await;
    bus.send_all([Job(0); 10_000]).await.unwrap();
    let _worker = bus.start(jobs().concurrency(1).handle(work)).await.unwrap();
    sleep(secs(1)).await;
    let fetches = rig.fetches.take();
    assert_eq!(fetches.iter().sum::<usize>(), 10_000);
    assert!(fetches.contains(&512) && fetches.len() <= 40, "{fetches:?}");
}

#[tokio::test(start_paused = true)]
async fn large_messages_come_about_a_megabyte_at_a_time() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    bus.start(jobs().handle(work)).await.unwrap().shutdown().await.unwrap();
    for _ in 0..20 {
        rig.send_foreign(&[("type", "Job")], format!("0{}", " ".repeat(300_000))).await;
    }
    rig.fetches.take();
    let _worker = bus.start(jobs().handle(work)).await.unwrap();
    sleep(secs(1)).await;
    assert_eq!(rig.fetches.take(), [8, 4, 4, 4, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_new_worker_takes_no_more_than_it_can_start() {
    let bus = memory().await;
    bus.send_all([Job(60); 100]).await.unwrap();
    let _worker = bus.start(jobs().concurrency(4).handle(work)).await.unwrap();
    sleep(secs(30)).await;
    assert_eq!(depth(&bus).await.in_flight, Some(4));
}

#[tokio::test(start_paused = true)]
async fn slow_handlers_leave_the_queue_to_other_workers() {
    for concurrency in [1, 64] {
        let bus = memory().await;
        bus.send_all([Job(60); 1000]).await.unwrap();
        let _worker = bus.start(jobs().concurrency(concurrency).handle(work)).await.unwrap();
        sleep(secs(150)).await;
        assert_eq!(depth(&bus).await.in_flight, Some(concurrency as u64));
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_buffered_goes_back_when_handlers_turn_slow() {
    let rig = Rig::new().with_round_trip(millis(1));
    let bus = rig.bus().await;
    bus.send_all([[Job(0); 3000], [Job(60); 3000]].concat()).await.unwrap();
    let _worker = bus.start(jobs().concurrency(4).handle(work)).await.unwrap();
    sleep(millis(500)).await;
    assert!(depth(&bus).await.in_flight > Some(500));
    sleep(secs(2)).await;
    let depth = depth(&bus).await;
    assert_eq!((depth.in_flight, depth.ready), (Some(4), 2996));
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_drained_without_waiting_for_the_poll() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    bus.send_all([Job(0); 25]).await.unwrap();
    let _worker = bus.start(jobs().fetch_batch(10).poll(secs(10)).handle(work)).await.unwrap();
    sleep(secs(9)).await;
    assert_eq!(rig.fetches.take(), [8, 10, 7]);
    sleep(secs(60)).await;
    assert_eq!(rig.fetches.take(), [0; 6]);
}
