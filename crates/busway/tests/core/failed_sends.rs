use busway::Error;
use busway::prelude::*;
use busway::transport::{BrokerError, Outgoing};

use crate::support::*;

const DEADLINE: std::time::Duration = secs(10);

fn number(outgoing: &Outgoing) -> u32 {
    serde_json::from_slice(&outgoing.envelope.body).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_send_outlasts_a_short_outage() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    rig.set_line(Line::Down);
    let mend = async {
        sleep(secs(3)).await;
        rig.set_line(Line::Up);
    };
    tokio::join!(bus.send(Job(1)), mend).0.unwrap();
    assert_eq!(depth(&bus).await.ready, 1);
}

#[tokio::test(start_paused = true)]
async fn a_broker_that_stays_down_gives_not_sent_within_the_deadline() {
    let rig = Rig::new();
    let (bus, began) = (rig.bus().await, Instant::now());
    rig.set_line(Line::Down);
    let error = bus.send(Job(1)).await.unwrap_err();
    assert!(matches!(error, Error::NotSent(_)) && began.elapsed() <= DEADLINE, "{error}");
    assert_says(error, &["the line is down"]);
    assert!(rig.sends.take().len() < 20);

    rig.set_line(Line::Up);
    sleep(secs(60)).await;
    assert_eq!(depth(&bus).await.ready, 0);
}

#[tokio::test(start_paused = true)]
async fn silence_leaves_the_fate_of_what_left_unknown_and_of_what_waited_known() {
    let rig = Rig::new();
    let (bus, began) = (rig.bus().await, Instant::now());
    rig.set_line(Line::Silent);
    let later = async {
        sleep(secs(1)).await;
        bus.send(Job(2)).await
    };
    let (left, waited) = tokio::join!(bus.send(Job(1)), later);
    assert!(matches!(left, Err(Error::SendUnknown(_))), "{left:?}");
    assert!(matches!(waited, Err(Error::NotSent(_))), "{waited:?}");
    assert_eq!(began.elapsed(), DEADLINE);
}

#[tokio::test(start_paused = true)]
async fn a_fate_that_was_once_unknown_stays_unknown() {
    for later in [BrokerError::unavailable("down"), BrokerError::refused("too large")] {
        let (rig, mut first) = (Rig::new(), Some(BrokerError::unknown("reset")));
        rig.fail_sends(move |_| first.take().or(Some(later.clone())));
        let result = rig.bus().await.send(Job(1)).await;
        assert!(matches!(result, Err(Error::SendUnknown(_))), "{result:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn partly_sent_lists_exactly_the_messages_that_were_refused() {
    let rig = Rig::new();
    let (bus, began) = (rig.bus().await, Instant::now());
    rig.fail_sends(|sent| (number(sent) % 1000 == 7).then(|| BrokerError::refused("unlucky")));
    let result = bus.send_all((0..3000).map(Job)).await;
    let Err(Error::PartlySent { total, failed, cause }) = result else { panic!("{result:?}") };
    assert_eq!((total, failed), (3000, vec![7, 1007, 2007]));
    assert!(matches!(*cause, Error::NotSent(_)) && began.elapsed().is_zero());
    assert_eq!(depth(&bus).await.ready, 2997);
}

#[tokio::test(start_paused = true)]
async fn send_all_stops_feeding_a_broker_that_has_failed() {
    let rig = Rig::new();
    let (bus, began) = (rig.bus().await, Instant::now());
    rig.fail_sends(|sent| (number(sent) >= 600).then(|| BrokerError::unavailable("disk full")));
    let result = bus.send_all((0..10_000).map(Job)).await;
    let Err(Error::PartlySent { failed, .. }) = result else { panic!("{result:?}") };
    assert!(failed.into_iter().eq(600..10_000));
    assert!(began.elapsed() <= DEADLINE);
    assert_eq!(depth(&bus).await.ready, 600);
}

#[tokio::test(start_paused = true)]
async fn send_all_to_a_silent_broker_returns_within_the_deadline() {
    let rig = Rig::new();
    let (bus, began) = (rig.bus().await, Instant::now());
    rig.set_line(Line::Silent);
    let result = bus.send_all((0..10_000).map(Job)).await;
    let Err(Error::PartlySent { failed, cause, .. }) = result else { panic!("{result:?}") };
    assert!(matches!(*cause, Error::SendUnknown(_)));
    assert_eq!((failed.len(), began.elapsed()), (10_000, DEADLINE));
}

#[tokio::test(start_paused = true)]
async fn a_handlers_sends_outlast_an_outage_without_the_handler_running_again() {
    let (rig, runs, events) = (Rig::new(), Notes::<Job>::new(), Notes::<Done>::new());
    let bus = rig.bus().await;
    bus.send(Job(1)).await.unwrap();
    let mended_at = Instant::now() + secs(60);
    rig.fail_sends(move |sent| {
        (number(sent) == 2 && Instant::now() < mended_at).then(|| BrokerError::unavailable("full"))
    });
    let announce = async |job: Job, ctx: Context, runs: State<Notes<Job>>| {
        runs.push(job);
        ctx.publish_all([Done(1), Done(2)]).await
    };
    let endpoint = jobs().state(runs.clone()).state(events.clone());
    let _worker = bus.start(endpoint.handle(announce).handle(note::<Done>)).await.unwrap();
    sleep(secs(70)).await;
    assert_eq!((runs.take(), events.take()), (vec![Job(1)], vec![Done(1), Done(2)]));
}

#[tokio::test(start_paused = true)]
async fn a_waiting_message_is_parked_by_a_refusal_and_not_by_an_outage() {
    let rig = Rig::new();
    let bus = rig.bus().await;
    rig.set_line(Line::Down);
    rig.fail_sends(|sent| (number(sent) == 2).then(|| BrokerError::refused("too large")));
    for number in [1, 2] {
        bus.send(Job(number)).schedule_key(number).await.unwrap();
    }
    sleep(secs(3600)).await;
    rig.set_line(Line::Up);
    sleep(secs(20)).await;
    let [parked] = bus.admin().parked().list().await.unwrap().try_into().unwrap();
    assert_eq!((&parked.envelope().body[..], parked.error()), (&b"2"[..], "too large"));
    assert_eq!(depth(&bus).await.ready, 1);
}
