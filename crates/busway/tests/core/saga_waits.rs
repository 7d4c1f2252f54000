use busway::prelude::*;

use crate::support::*;

#[derive(Default, Serialize, Deserialize)]
struct Tally(u32);

impl SagaState for Tally {
    const NAME: &'static str = "tally";
}

#[tokio::test(start_paused = true)]
async fn waiting_for_a_busy_instance_uses_neither_the_timeout_nor_a_rung() {
    let (bus, notes) = (memory().await, Notes::<u32>::new());
    let count = async |_: Job, mut tally: Saga<Tally>, notes: State<Notes<u32>>| {
        sleep(secs(25)).await;
        tally.0 += 1;
        notes.push(tally.0);
    };
    let endpoint = jobs().state(notes.clone()).timeout(secs(30)).retry(Ladder::none());
    let _worker = bus.start(endpoint.handle(count.starts_saga(|_: &Job| "one"))).await.unwrap();
    bus.send_all((0..6).map(Job)).await.unwrap();
    sleep(secs(200)).await;
    assert_eq!(notes.take(), [1, 2, 3, 4, 5, 6]);
}

#[tokio::test(start_paused = true)]
async fn one_slow_turn_does_not_keep_an_instances_other_messages_away_for_long() {
    let (bus, notes) = (memory().await, Notes::<u32>::new());
    let count = async |_: Job, mut tally: Saga<Tally>, notes: State<Notes<u32>>| {
        sleep(if tally.0 == 0 { secs(5) } else { millis(1) }).await;
        tally.0 += 1;
        notes.push(tally.0);
    };
    let endpoint = jobs().state(notes.clone()).handle(count.starts_saga(|_: &Job| "one"));
    let _worker = bus.start(endpoint).await.unwrap();
    bus.send_all((0..500).map(Job)).await.unwrap();
    sleep(secs(20)).await;
    assert_eq!(notes.take().len(), 500);
}
