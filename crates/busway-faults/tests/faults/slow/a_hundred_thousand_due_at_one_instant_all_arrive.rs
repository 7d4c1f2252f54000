use std::collections::HashSet;
use std::time::SystemTime;

use crate::support::*;

on_each_broker!(rabbitmq: RabbitMq, pgmq: Pgmq);

/// It times the server, which other scenarios would keep from the processors.
#[test]
#[ignore = "needs brokers"]
fn redis() -> Result<()> {
    play_alone(Broker::Redis, module_path!(), scenario)
}

const COUNT: usize = 100_000;

async fn scenario(stage: &Stage) -> Result<()> {
    let bus = stage.bus().await?;
    let settings = Settings { lease: secs(5), ..stage.settings() };
    let start = || stage.start(&settings);
    let (mut victim, _second, _third) = tokio::try_join!(start(), start(), start())?;

    let lead = secs(if stage.broker == Broker::RabbitMq { 90 } else { 30 });
    let (job, instant) = (Job::due_in(lead, 0), SystemTime::now() + lead);
    // Each body is sent ten times, so only their ids tell the messages apart.
    bus.send_all((0..COUNT).map(|place| Job { number: place as u64 / 10, ..job }))
        .at(instant)
        .await?;
    assert!(SystemTime::now() < instant, "the machine is too slow to send them all in time");

    let arrived = || {
        let ids = stage.journal.runs(|run| (run.state == Succeeded).then(|| run.id.clone()));
        HashSet::<_>::from_iter(ids).len()
    };
    let drain = async {
        let is_at_work = || victim.journal.jobs(Succeeded).len() > 1000;
        within(lead + secs(120), "the victim is at work", is_at_work).await?;
        victim.kill().await?;
        within(secs(240), "all have arrived", || arrived() == COUNT).await
    };
    if stage.broker == Broker::Redis {
        let (mut connection, (pinging, stop)) =
            (stage.sandbox.redis()?, std::sync::mpsc::channel());
        let pings = std::thread::spawn(move || slowest_ping(&mut connection, &stop));
        drain.await?;
        drop(pinging);
        let slowest = pings.join().unwrap()?;
        println!("the slowest PING took {slowest:?}");
        assert!(slowest < millis(50));
    } else {
        drain.await?;
    }
    assert_eq!(stage.journal.early(), []);
    Ok(())
}

fn slowest_ping(
    connection: &mut redis::Connection,
    stop: &std::sync::mpsc::Receiver<()>,
) -> Result<Duration> {
    let mut slowest = Duration::ZERO;
    while stop.recv_timeout(millis(5)) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
        let began = Instant::now();
        redis::cmd("PING").exec(connection)?;
        slowest = slowest.max(began.elapsed());
    }
    Ok(slowest)
}
