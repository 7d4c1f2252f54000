use std::future::pending;

use busway::prelude::*;

use crate::support::*;

async fn hang(_: Job, ctx: Context, attempts: State<Notes<u32>>) {
    attempts.push(ctx.attempt());
    pending().await
}

#[tokio::test(start_paused = true)]
async fn an_idle_worker_stops_at_once() {
    let worker = memory().await.start(jobs().handle(ignore::<Job>)).await.unwrap();
    let began = Instant::now();
    worker.run_until(sleep(secs(5))).await.unwrap();
    assert_eq!(began.elapsed(), secs(5));
}

#[tokio::test(start_paused = true)]
async fn running_handlers_finish_and_send_and_the_rest_stays_in_the_queue() {
    let bus = memory().await;
    let slow = async |job: Job, ctx: Context| {
        sleep(secs(10)).await;
        ctx.send(job).to("next").await
    };
    let worker = bus.start(jobs().concurrency(2).handle(slow)).await.unwrap();
    bus.send_all((0..5).map(Job)).await.unwrap();
    worker.run_until(sleep(secs(1))).await.unwrap();
    let depth = depth(&bus).await;
    assert_eq!((depth.ready, depth.in_flight), (3, Some(0)));
    assert_eq!(bus.admin().depth("next").await.unwrap().ready, 2);
}

#[tokio::test(start_paused = true)]
async fn a_hung_handler_is_handed_back_in_time_and_thirty_restarts_cost_no_attempt() {
    let (bus, attempts) = (memory().await, Notes::<u32>::new());
    bus.send(Job(1)).await.unwrap();
    for _ in 0..30 {
        let worker = bus.start(jobs().state(attempts.clone()).handle(hang)).await.unwrap();
        settle().await;
        let began = Instant::now();
        worker.shutdown().await.unwrap();
        assert_eq!((began.elapsed(), depth(&bus).await.ready), (secs(20), 1));
    }
    assert_eq!(attempts.take(), [1; 30]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_hears_that_the_worker_is_stopping() {
    let bus = memory().await;
    let until_told = async |_: Job, ctx: Context| ctx.shutdown_token().cancelled().await;
    let worker = bus.start(jobs().handle(until_told)).await.unwrap();
    bus.send(Job(1)).await.unwrap();
    let began = Instant::now();
    worker.run_until(sleep(secs(1))).await.unwrap();
    assert_eq!((began.elapsed(), depth(&bus).await.ready), (secs(1), 0));
}

#[tokio::test(start_paused = true)]
async fn a_dead_broker_does_not_hold_a_worker_past_its_timeout() {
    for line in [Line::Down, Line::Silent] {
        let rig = Rig::new();
        let bus = rig.bus().await;
        let endpoint = jobs().shutdown_timeout(secs(8)).state(Notes::<u32>::new()).handle(hang);
        let worker = bus.start(endpoint).await.unwrap();
        bus.send(Job(1)).await.unwrap();
        settle().await;
        rig.set_line(line);
        let began = Instant::now();
        worker.shutdown().await.unwrap();
        assert_eq!(began.elapsed(), secs(8));
        sleep(secs(30)).await;
        assert_eq!(depth(&bus).await.ready, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_worker_stops_and_lets_go_of_its_state() {
    let (bus, state) = (memory().await, std::sync::Arc::new(()));
    drop(bus.start(jobs().state(state.clone()).handle(ignore::<Job>)).await.unwrap());
    bus.send(Job(1)).await.unwrap();
    settle().await;
    assert_eq!(depth(&bus).await.ready, 1);
    assert_eq!(std::sync::Arc::strong_count(&state), 1);
}
