use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    const DEADLINE: Duration = secs(1);
    let bus = stage.bus().await?;
    let settings = Settings { lease: secs(1), shutdown_timeout: DEADLINE, ..stage.settings() };

    for (number, lose_the_broker) in [(1, Proxy::cut_all as fn(&Proxy)), (2, Proxy::stall_all)] {
        let proxy = stage.proxy().await?;
        let mut cut_off =
            stage.start(&Settings { url: proxy.url(), holds: true, ..settings.clone() }).await?;
        bus.send(Job::that(Script::Publish, number)).await?;
        until("the handler runs", || cut_off.journal.jobs(Held).contains(&number)).await?;

        lose_the_broker(&proxy);
        cut_off.order(Order::End(number, Ending::Proceed)).await?;
        let began = Instant::now();
        cut_off.stop().await?;
        assert!(began.elapsed() < DEADLINE + secs(1), "it took {:?}", began.elapsed());
        drop(proxy);

        let mut heir = stage.start(&settings).await?;
        let is_heard = || heir.journal.numbers(Step::SideNotice, Succeeded).contains(&number);
        until("the job has run again, and its event has left", is_heard).await?;
        heir.stop().await?;
    }
    assert_eq!(stage.journal.highest_attempt(), Some(1));
    Ok(())
}
