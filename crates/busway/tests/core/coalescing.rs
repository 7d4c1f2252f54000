use busway::prelude::*;
use tokio::task::JoinSet;

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "jobs")]
struct Upload(String);

#[tokio::test(start_paused = true)]
async fn a_lone_send_waits_for_no_company() {
    let rig = Rig::new();
    let (bus, began) = (rig.bus().await, Instant::now());
    for number in 0..3 {
        bus.send(Job(number)).await.unwrap();
    }
    assert_eq!(rig.sends.take(), [1, 1, 1]);
    assert!(began.elapsed().is_zero());
}

#[tokio::test(start_paused = true)]
async fn sends_that_come_during_a_round_trip_share_the_next() {
    let rig = Rig::new().with_round_trip(millis(10));
    let (bus, mut senders) = (rig.bus().await, JoinSet::new());
    for number in 0..=100 {
        let bus = bus.clone();
        senders.spawn(async move {
            sleep(millis(number.min(1) + number % 5)).await;
            bus.send(Job(0)).await.unwrap();
        });
    }
    senders.join_all().await;
    assert_eq!(rig.sends.take(), [1, 100]);
    assert_eq!(depth(&bus).await.ready, 101);
}

#[tokio::test(start_paused = true)]
async fn send_all_fills_the_transports_batches() {
    let rig = Rig::new().with_round_trip(millis(10));
    rig.bus().await.send_all((0..2100).map(Job)).await.unwrap();
    assert_eq!(rig.sends.take(), [512, 512, 512, 512, 52]);
}

#[tokio::test(start_paused = true)]
async fn large_messages_go_in_small_batches() {
    let rig = Rig::new();
    let uploads = (0..5).map(|_| Upload("x".repeat(600_000)));
    rig.bus().await.send_all(uploads).await.unwrap();
    assert_eq!(rig.sends.take(), [2, 2, 1]);
}

#[tokio::test(start_paused = true)]
async fn handlers_share_round_trips_for_their_sends_and_their_settlements() {
    let rig = Rig::new().with_round_trip(millis(1));
    let bus = rig.bus().await;
    bus.send_all((0..2000).map(Job)).await.unwrap();
    rig.sends.take();
    let announce = async |Job(number): Job, ctx: Context| ctx.publish(Done(number)).await;
    let _worker = bus.start(jobs().handle(announce)).await.unwrap();
    sleep(secs(1)).await;
    for batches in [rig.sends.take(), rig.settlements.take()] {
        assert_eq!(batches.iter().sum::<usize>(), 2000);
        assert!(batches.len() <= 100, "{batches:?}");
    }
}
