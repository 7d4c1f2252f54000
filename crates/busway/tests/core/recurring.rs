use std::time::{Duration, UNIX_EPOCH};

use busway::prelude::*;
use busway::{Clock, MemoryTransport, header};

use crate::support::*;

/// A broker whose clock reads half a minute past midnight on 1 January 1970.
fn broker() -> MemoryTransport {
    MemoryTransport::with_clock(Clock::seeded(UNIX_EPOCH + secs(30), 1))
}

/// Starts a process that notes the hour and minute of each tick that it handles.
async fn replica(broker: &MemoryTransport, schedule: Schedule, ticks: &Notes<String>) -> Worker {
    let sweep = async |_: Job, ctx: Context, ticks: State<Notes<String>>| {
        ticks.push(ctx.headers().get(header::TIME).unwrap()[11..16].to_owned());
    };
    let endpoint = jobs().state(ticks.clone()).handle(sweep).recurring("sweep", schedule, Job(0));
    Bus::builder(broker.clone()).await.unwrap().start(endpoint).await.unwrap()
}

fn each_minute() -> Schedule {
    Schedule::every(secs(60))
}

#[tokio::test(start_paused = true)]
async fn each_tick_fires_once_among_replicas_and_a_new_schedule_has_missed_none() {
    let (broker, ticks) = (broker(), Notes::new());
    let _first = replica(&broker, each_minute(), &ticks).await;
    let _second = replica(&broker, each_minute(), &ticks).await;
    sleep(secs(180)).await;
    assert_eq!(ticks.take(), ["00:01", "00:02", "00:03"]);
}

#[tokio::test(start_paused = true)]
async fn of_the_ticks_that_were_missed_the_latest_fires_at_start() {
    let (broker, ticks) = (broker(), Notes::new());
    replica(&broker, each_minute(), &ticks).await.run_until(sleep(secs(60))).await.unwrap();
    sleep(secs(600)).await;
    replica(&broker, each_minute(), &ticks).await.run_until(sleep(secs(60))).await.unwrap();
    assert_eq!(ticks.take(), ["00:01", "00:11", "00:12"]);
}

#[tokio::test(start_paused = true)]
async fn a_restart_between_ticks_fires_nothing() {
    let (broker, ticks) = (broker(), Notes::new());
    for _ in 0..5 {
        replica(&broker, each_minute(), &ticks).await.run_until(sleep(secs(11))).await.unwrap();
    }
    assert_eq!(ticks.take(), ["00:01"]);
}

#[tokio::test(start_paused = true)]
async fn a_cron_schedule_follows_its_time_zone() {
    let (broker, ticks) = (broker(), Notes::new());
    let _worker = replica(&broker, Schedule::cron("0 9 * * *", "Asia/Kolkata"), &ticks).await;
    sleep(Duration::from_hours(48)).await;
    assert_eq!(ticks.take(), ["03:30", "03:30"]);
}
