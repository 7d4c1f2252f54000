use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let bus = stage.bus().await?;
    let worker = stage.start(&Settings { poll: millis(200), ..stage.settings() }).await?;
    bus.send(Job::new(1)).await?;
    until("the first job has run", || worker.journal.has_done([1])).await?;

    stage.sandbox.delete_main_queue()?;
    until("the loss is logged", || worker.journal.log().contains("a queue was deleted")).await?;
    send_and_publish(stage, &bus, 2).await?;

    // This time the sender does not wait for the worker to notice.
    stage.sandbox.delete_main_queue()?;
    send_and_publish(stage, &bus, 3).await?;
    until("the worker is healthy", || worker.journal.is_healthy()).await
}

async fn send_and_publish(stage: &Stage, bus: &busway::Bus, number: u64) -> Result<()> {
    bus.send(Job::new(number)).await?;
    bus.publish(Notice::from(Job::new(number))).await?;
    until("the command has run", || stage.journal.has_done([number])).await?;
    let is_heard = || stage.journal.numbers(Step::MainNotice, Succeeded).contains(&number);
    until("the event has arrived", is_heard).await
}
