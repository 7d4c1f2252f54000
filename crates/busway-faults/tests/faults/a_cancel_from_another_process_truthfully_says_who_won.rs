use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    const LAST: u64 = 100;
    stage.add_store()?;
    let bus = stage.bus().await?;
    let mut worker = stage.start(&stage.settings()).await?;
    let schedule =
        |number, delay| bus.send(Job::due_in(delay, number)).after(delay).schedule_key(number);

    // The first has left by the time of its cancel, and the last cannot have. The others race.
    schedule(0, millis(1)).await?;
    until("the first has run", || worker.journal.has_done([0])).await?;
    worker.order(Order::Cancel(0)).await?;
    for number in 1..=LAST {
        let delay = if number < LAST { millis(number % 5 + 1) } else { secs(3600) };
        schedule(number, delay).await?;
        tokio::time::sleep(millis(2)).await;
        worker.order(Order::Cancel(number)).await?;
    }

    let cancels_that = |won| {
        worker.journal.pick(|record| match *record {
            Record::Cancel(number, answer) if answer == won => Some(number),
            _ => None,
        })
    };
    until("the last cancel has won", || cancels_that(true).contains(&LAST)).await?;
    let mut expected = cancels_that(false);
    assert!(expected.contains(&0));
    // Whatever escaped its cancel is ahead of this one.
    schedule(LAST + 1, millis(100)).await?;
    expected.push(LAST + 1);
    until("those that lost have run", || worker.journal.has_done(expected.clone())).await?;
    worker.stop().await?;

    assert_eq!(worker.journal.jobs(Succeeded), expected);
    assert_eq!(worker.journal.early(), []);
    assert!(bus.admin().scheduled(1).await?.is_empty());
    Ok(())
}
