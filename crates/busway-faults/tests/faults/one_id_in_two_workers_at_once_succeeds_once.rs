use busway::header;

use crate::support::*;

on_each_broker!();

#[derive(Clone, Copy, PartialEq)]
enum First {
    Succeeds,
    FailsForGood,
    IsKilled,
}

async fn scenario(stage: &Stage) -> Result<()> {
    stage.add_store()?;
    let bus = stage.bus().await?;
    let settings = Settings { idempotent: true, lease: secs(2), ..stage.settings() };

    for (number, fate) in [(1, First::Succeeds), (2, First::FailsForGood), (3, First::IsKilled)] {
        let send = || bus.send(Job::new(number)).header(header::ID, format!("twin-{number}"));
        let mut first =
            stage.start(&Settings { holds: true, concurrency: 1, ..settings.clone() }).await?;
        send().await?;
        until("the first worker runs it", || first.journal.jobs(Held) == [number]).await?;
        let mut second = stage.start(&settings).await?;
        send().await?;
        until("the second puts it off", || second.journal.log().contains("postponed")).await?;
        assert!(!stage.journal.has_done([number]));

        match fate {
            First::Succeeds => first.order(Order::End(number, Ending::Proceed)).await?,
            First::FailsForGood => first.order(Order::End(number, Ending::FailForGood)).await?,
            First::IsKilled => first.kill().await?,
        }
        if fate != First::IsKilled {
            first.stop().await?;
        }
        until("one twin has succeeded", || stage.journal.has_done([number])).await?;
        if fate != First::FailsForGood {
            until("the other is skipped", || second.journal.log().contains("handled before"))
                .await?;
        }
        second.stop().await?;
    }
    assert_eq!(stage.journal.jobs(Succeeded), [1, 2, 3]);
    assert_eq!(stage.journal.highest_attempt(), Some(1));
    Ok(())
}
