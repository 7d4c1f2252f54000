use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let proxy = stage.proxy().await?;
    let worker =
        stage.start(&Settings { url: proxy.url(), lease: secs(1), ..stage.settings() }).await?;
    let bus = busway::connect(proxy.url()).await?;
    proxy.delay(millis(2));

    for round in 0..4 {
        let numbers = round * 50..(round + 1) * 50;
        let send = bus.send_all(numbers.clone().map(|number| Job::that(Script::Publish, number)));
        let cut = async {
            let has_begun = || worker.journal.jobs(Succeeded).last() >= Some(&numbers.start);
            until("the round is under way", has_begun).await.map(|()| proxy.cut())
        };
        tokio::try_join!(async { Ok(send.await?) }, cut)?;
    }

    let all_are_heard = || {
        let heard = worker.journal.numbers(Step::SideNotice, Succeeded);
        (0..200).all(|number| heard.contains(&number))
    };
    until("each job's event has arrived", all_are_heard).await?;
    until("the worker is healthy", || worker.journal.is_healthy()).await?;
    assert_eq!(worker.journal.highest_attempt(), Some(1));
    assert!(stage.dead_letters(&stage.bus().await?).await?.is_empty());
    Ok(())
}
