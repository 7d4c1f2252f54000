use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let bus = stage.bus().await?;
    let settings = Settings { lease: secs(1), ..stage.settings() };

    for (number, target, ending, is_killed) in [
        (1, Target::Retries, Ending::Fail, false),
        (2, Target::Retries, Ending::Fail, true),
        (3, Target::DeadLetters, Ending::FailForGood, true),
        (4, Target::DeadLetters, Ending::FailForGood, false),
    ] {
        let mut worker = stage.start(&Settings { holds: true, ..settings.clone() }).await?;
        bus.send(Job::new(number)).await?;
        stage.sandbox.obstruct(target)?;
        worker.order(Order::End(number, ending)).await?;
        until("the attempt has failed", || worker.journal.jobs(Failed).contains(&number)).await?;
        until("health shows it", || worker.journal.health().contains("failing")).await?;

        if is_killed {
            // Only the broker can have kept the message now.
            worker.kill().await?;
            stage.sandbox.clear(target)?;
            worker = stage.start(&settings).await?;
        } else {
            worker.order(Order::End(number, Ending::Proceed)).await?;
            stage.sandbox.clear(target)?;
        }
        let has_ended = async || match (target, is_killed) {
            (Target::DeadLetters, false) => Ok(bus.admin().depth(MAIN).await?.dead == 1),
            _ => Ok(worker.journal.has_done([number])),
        };
        poll(secs(30), "the message has ended", has_ended).await?;
        until("the worker is healthy", || worker.journal.is_healthy()).await?;
        worker.stop().await?;
    }

    let successes =
        stage.journal.runs(|run| (run.state == Succeeded).then_some((run.number, run.attempt)));
    assert_eq!(successes, [(1, 2), (2, 1), (3, 1)]);
    assert_eq!(stage.dead_letters(&bus).await?.len(), 1);
    Ok(())
}
