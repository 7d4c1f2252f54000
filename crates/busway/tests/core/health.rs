use crate::support::*;

#[tokio::test(start_paused = true)]
async fn an_outage_makes_a_worker_unready_and_leaves_it_live_until_it_heals() {
    for (line, cause) in [(Line::Down, "the line is down"), (Line::Silent, "no answer")] {
        let (rig, notes) = (Rig::new(), Notes::<Job>::new());
        let bus = rig.bus().await;
        let worker = bus.start(jobs().state(notes.clone()).handle(note::<Job>)).await.unwrap();
        let health = worker.health();
        settle().await;
        assert_eq!((health.is_ready(), health.to_string()), (true, "jobs: consuming\n".into()));

        rig.set_line(line);
        sleep(secs(16)).await;
        assert!(health.is_live() && !health.is_ready());
        assert_says(&health, &["jobs: failing", cause]);

        rig.set_line(Line::Up);
        bus.send(Job(1)).await.unwrap();
        sleep(secs(13)).await;
        assert_eq!((health.is_ready(), notes.take()), (true, vec![Job(1)]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_does_not_spin_on_a_broker_that_is_down() {
    let rig = Rig::new();
    let _worker = rig.bus().await.start(jobs().handle(ignore::<Job>)).await.unwrap();
    rig.set_line(Line::Down);
    sleep(secs(60)).await;
    assert!((20..50).contains(&rig.fetches.take().len()));
}

#[tokio::test(start_paused = true)]
async fn failing_sends_show_until_one_succeeds() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    let worker = bus.start(jobs().handle(ignore::<Job>)).await.unwrap();
    rig.fail_sends(|_| Some(busway::transport::BrokerError::unavailable("blocked")));
    bus.send(Job(1)).await.unwrap_err();
    assert_eq!(worker.health().to_string(), "jobs: consuming\nsends are failing: blocked\n");

    rig.fail_sends(|_| None);
    bus.send(Job(1)).await.unwrap();
    assert!(worker.health().send_error().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_stopping_worker_is_unready_and_a_stopped_one_is_not_live() {
    let bus = memory().await;
    let worker = bus.start(jobs().handle(async |_: Job| sleep(secs(5)).await)).await.unwrap();
    let health = worker.health();
    bus.send(Job(1)).await.unwrap();
    settle().await;

    let stopping = tokio::spawn(worker.shutdown());
    settle().await;
    assert!(health.is_live() && !health.is_ready());
    assert_eq!(health.to_string(), "jobs: stopping\n");
    stopping.await.unwrap().unwrap();
    assert_eq!((health.is_live(), health.to_string()), (false, "jobs: stopped\n".into()));
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_is_paused_only_once_its_handlers_have_finished() {
    let bus = memory().await;
    let worker = bus.start(jobs().handle(async |_: Job| sleep(secs(5)).await)).await.unwrap();
    bus.send(Job(1)).await.unwrap();
    settle().await;
    let seen =
        async || (worker.health().to_string(), bus.admin().status().await.unwrap()[0].pausing);

    bus.admin().set_paused("jobs", true).await.unwrap();
    settle().await;
    assert_eq!(seen().await, ("jobs: pausing\n".to_owned(), true));
    sleep(secs(5)).await;
    assert_eq!(seen().await, ("jobs: paused\n".to_owned(), false));
}
