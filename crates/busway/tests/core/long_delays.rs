use busway::envelope::MAX_DELAY;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn ten_years_pass_in_moments_and_nothing_is_early() {
    let (bus, commands, events) = (memory().await, Notes::<Job>::new(), Notes::<Done>::new());
    let endpoint = jobs().state(commands.clone()).state(events.clone());
    let _worker = bus.start(endpoint.handle(note::<Job>).handle(note::<Done>)).await.unwrap();
    bus.send(Job(1)).after(MAX_DELAY).await.unwrap();
    bus.send(Job(2)).after(MAX_DELAY).schedule_key("k").expires_in(secs(1)).await.unwrap();
    bus.publish(Done(3)).after(MAX_DELAY).await.unwrap();

    sleep(MAX_DELAY - millis(1)).await;
    assert_eq!((commands.take(), events.take()), (vec![], vec![]));
    sleep(millis(2)).await;
    assert_eq!((commands.take(), events.take()), (vec![Job(1), Job(2)], vec![Done(3)]));
}
