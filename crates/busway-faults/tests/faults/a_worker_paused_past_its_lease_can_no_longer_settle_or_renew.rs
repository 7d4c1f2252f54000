use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let bus = stage.bus().await?;
    let holding = Settings { holds: true, ladder: vec![Duration::ZERO], ..stage.settings() };
    let mut stale = stage.start(&Settings { lease: secs(1), ..holding.clone() }).await?;
    bus.send_all([1, 2, 3].map(Job::new)).await?;
    until("the first worker holds all", || stale.journal.jobs(Held).len() >= 3).await?;

    stale.pause()?;
    let mut heir = stage.start(&holding).await?;
    until("the second has taken over", || heir.journal.jobs(Held).len() >= 3).await?;
    stale.order(Order::End(1, Ending::Fail)).await?;
    stale.order(Order::End(2, Ending::FailForGood)).await?;
    stale.resume()?;
    until("the third handler is cancelled", || stale.journal.jobs(Cancelled).contains(&3)).await?;
    stale.stop().await?;

    for number in 1..=4 {
        heir.order(Order::End(number, Ending::Proceed)).await?;
    }
    // Any copy that the stale worker made is ahead of this one.
    bus.send(Job::new(4)).await?;
    until("all are done", || heir.journal.has_done(1..=4)).await?;
    stage.drained(&bus).await?;
    heir.stop().await?;
    assert_eq!(heir.journal.jobs(Held), [1, 2, 3, 4]);
    assert_eq!(stage.journal.jobs(Succeeded), [1, 2, 3, 4]);
    assert!(stage.dead_letters(&bus).await?.is_empty());
    Ok(())
}
