use busway::prelude::*;
use busway::{Error, JobState};

use crate::support::*;

async fn state<C>(job: &busway::Job<C>) -> Option<JobState> {
    job.status().await.unwrap().map(|status| status.state)
}

#[tokio::test(start_paused = true)]
async fn a_job_waits_again_when_its_worker_dies_and_its_status_expires_after_it_ends() {
    let bus = memory().await;
    let slow = || jobs().keep_marks(secs(3600)).handle(async |_: Job| sleep(secs(100)).await);
    let (worker, job) =
        (bus.start(slow()).await.unwrap(), bus.send(Job(1)).tracked().await.unwrap());
    sleep(secs(90)).await;
    assert_eq!(state(&job).await, Some(JobState::Running));

    worker.abort().await;
    sleep(secs(31)).await;
    assert_eq!(state(&job).await, Some(JobState::Waiting));

    let _worker = bus.start(slow()).await.unwrap();
    job.result::<()>().await.unwrap();
    sleep(secs(3599)).await;
    assert_eq!(state(&job).await, Some(JobState::Done));
    sleep(secs(2)).await;
    assert!(matches!(job.result::<()>().await, Err(Error::NoResult { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_job_stays_cancelled_for_as_long_as_it_is_delayed() {
    let (bus, notes, year) = (memory().await, Notes::<Job>::new(), secs(365 * 86_400));
    let _worker = bus.start(jobs().state(notes.clone()).handle(note::<Job>)).await.unwrap();
    let job = bus.send(Job(1)).after(year).tracked().await.unwrap();
    assert!(job.cancel().await.unwrap());
    sleep(year + secs(1)).await;
    assert_eq!((notes.take(), state(&job).await), (vec![], Some(JobState::Cancelled)));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_job_is_not_retried_and_one_that_takes_no_notice_is_done() {
    let (bus, attempts) = (memory().await, Notes::<u32>::new());
    let heedless = async |Job(number), attempts: State<Notes<u32>>| {
        attempts.push(number);
        sleep(millis(if number == 1 { 1 } else { 5000 })).await;
        if number == 3 { Ok(()) } else { Err("no") }
    };
    let _worker = bus.start(jobs().state(attempts.clone()).handle(heedless)).await.unwrap();
    let mut sent = Vec::new();
    for number in 1..=3 {
        sent.push(bus.send(Job(number)).tracked().await.unwrap());
    }
    sleep(millis(100)).await;
    assert_eq!(state(&sent[0]).await, Some(JobState::Retrying));
    for job in &sent {
        assert!(job.cancel().await.unwrap());
    }
    sleep(secs(3600)).await;

    for (job, end) in sent.iter().zip([JobState::Cancelled, JobState::Cancelled, JobState::Done]) {
        assert_eq!(state(job).await, Some(end));
    }
    assert_eq!((attempts.take(), depth(&bus).await.dead), (vec![1, 2, 3], 0));
}

#[tokio::test(start_paused = true)]
async fn a_job_that_never_reaches_its_handler_still_ends() {
    let bus = memory().await;
    let endpoint =
        jobs().retry(Ladder::none()).handle(ignore::<Job>.skip_if(async |Job(number)| number == 1));
    let unwanted = bus.send(Job(1)).tracked().await.unwrap();
    let expired = bus.send(Job(2)).expires_in(secs(1)).tracked().await.unwrap();
    bus.send(Job(3)).idempotency_key("k").await.unwrap();
    let repeat = bus.send(Job(3)).idempotency_key("k").after(secs(9)).tracked().await.unwrap();
    let _other = bus
        .start(Endpoint::new("other").retry(Ladder::none()).handle(ignore::<Done>))
        .await
        .unwrap();
    let unhandled = bus.send(Job(4)).to("other").tracked().await.unwrap();
    sleep(secs(2)).await;
    let _worker = bus.start(endpoint).await.unwrap();
    sleep(secs(60)).await;

    assert_eq!([state(&unwanted).await, state(&repeat).await], [Some(JobState::Skipped); 2]);
    assert_eq!([state(&expired).await, state(&unhandled).await], [Some(JobState::Failed); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_handlers_job_exists_only_if_the_handler_succeeds() {
    let (bus, sent) = (memory().await, Notes::<busway::Job>::new());
    let spawn = async |Done(number), ctx: Context, sent: State<Notes<busway::Job>>| {
        sent.push(ctx.send(Job(number)).tracked().await?);
        if number == 1 { Err(busway::permanent("no")) } else { Ok(()) }
    };
    let _worker =
        bus.start(Endpoint::new("other").state(sent.clone()).handle(spawn)).await.unwrap();
    bus.publish_all([Done(1), Done(2)]).await.unwrap();
    sleep(secs(1)).await;

    let sent = sent.take();
    assert_eq!([state(&sent[0]).await, state(&sent[1]).await], [None, Some(JobState::Waiting)]);
}

#[tokio::test(start_paused = true)]
async fn jobs_are_tracked_in_batches_in_order_and_under_limits() {
    let slow = async |_: Job| sleep(secs(1)).await;
    for endpoint in [
        jobs().handle(async |_: Batch<Job>| ()),
        jobs().ordered().idempotent().handle(slow),
        jobs().handle(slow.concurrency_by(|_| "all", 1)),
    ] {
        let (bus, mut sent) = (memory().await, Vec::new());
        let _worker = bus.start(endpoint).await.unwrap();
        for number in 0..5 {
            sent.push(bus.send(Job(number)).partition_key("k").tracked().await.unwrap());
        }
        sleep(secs(10)).await;
        for job in &sent {
            assert_eq!(state(job).await, Some(JobState::Done));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_tracked_is_refused_and_an_odd_id_is_unknown() {
    let storeless = Rig::new().without_store().bus().await;
    assert_says(
        storeless.send(Job(1)).tracked().await.unwrap_err(),
        &["`.tracked()` needs a store"],
    );
    let bus = memory().await;
    assert_says(bus.send(Job(1)).schedule_key("k").tracked().await.unwrap_err(), &["by its id"]);
    for id in ["", "a\0b", &"x".repeat(999)] {
        assert_eq!(state(&bus.job::<Job>(id)).await, None);
    }
}
