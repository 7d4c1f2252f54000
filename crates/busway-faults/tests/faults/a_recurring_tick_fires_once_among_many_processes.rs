use std::collections::BTreeSet;

use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    stage.add_store()?;
    let settings = Settings { tick: Some(millis(100)), ..stage.settings() };
    let ticks = || {
        stage.journal.pick(|record| match record {
            Record::Tick(time) => Some(time.clone()),
            _ => None,
        })
    };
    let more_ticks = async || {
        let enough = ticks().len() + 5;
        until("five more ticks have fired", || ticks().len() >= enough).await
    };

    let start = || stage.start(&settings);
    let workers: [_; 3] = tokio::try_join!(start(), start(), start())?.into();
    for mut worker in workers {
        more_ticks().await?;
        worker.stop().await?;
    }
    let mut latecomer = start().await?;
    more_ticks().await?;
    latecomer.stop().await?;

    assert_eq!(ticks().len(), BTreeSet::from_iter(ticks()).len(), "{:?}", ticks());
    Ok(())
}
