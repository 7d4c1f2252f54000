use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let bus = stage.bus().await?;
    let patient = Settings { shutdown_timeout: secs(20), ..stage.settings() };
    let mut first = stage.start(&Settings { holds: true, ..patient }).await?;
    bus.send(Job::that(Script::Publish, 1)).await?;
    until("the handler runs", || first.journal.jobs(Held) == [1]).await?;

    first.terminate()?;
    until("the worker is stopping", || first.journal.health().contains("stopping")).await?;
    first.order(Order::End(1, Ending::Proceed)).await?;
    first.stopped().await?;

    let mut second = stage.start(&stage.settings()).await?;
    let heard =
        || [Step::MainNotice, Step::SideNotice].map(|at| stage.journal.numbers(at, Succeeded));
    until("both endpoints have the event", || heard().iter().all(|at| !at.is_empty())).await?;
    stage.drained(&bus).await?;
    second.stop().await?;
    assert_eq!(heard(), [[1], [1]]);
    assert_eq!(stage.journal.jobs(Succeeded), [1]);
    Ok(())
}
