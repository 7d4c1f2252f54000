use std::cell::{Cell, RefCell};

use futures_util::{FutureExt, StreamExt, stream};

use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let (server, bus) = (stage.server()?, stage.bus().await?);
    let (accepted, is_enough) = (RefCell::new(Vec::new()), Cell::new(false));

    let send = async |number| {
        let delay = millis(if number % 5 == 0 { number % 3000 } else { 0 });
        if bus.send(Job::due_in(delay, number)).after(delay).await.is_ok() {
            accepted.borrow_mut().push(number);
        }
    };
    let numbers = stream::iter((0..200_000).take_while(|_| !is_enough.get()));
    let kill_midway = async {
        let more_sends = async || {
            let enough = accepted.borrow().len() + 3000;
            within(secs(60), "sends are accepted", || accepted.borrow().len() >= enough).await
        };
        more_sends().await?;
        server.kill().await?;
        server.restart().await?;
        more_sends().await.map(|()| is_enough.set(true))
    };
    tokio::try_join!(numbers.for_each_concurrent(200, send).map(Ok), kill_midway)?;

    let worker = stage.start(&stage.settings()).await?;
    let accepted = accepted.take();
    // RabbitMQ 3.10 holds some delayed messages back for three minutes after a restart.
    within(secs(300), "all have arrived", || worker.journal.has_done(accepted.clone())).await?;
    assert_eq!(worker.journal.early(), []);
    Ok(())
}
