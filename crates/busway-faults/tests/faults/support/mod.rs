//! What the scenarios share. Each one begins with `use crate::support::*`.

mod journal;
mod sandbox;
mod soak;
mod stage;

pub(crate) use std::time::{Duration, Instant};

pub(crate) use anyhow::{Result, bail};
pub(crate) use busway_faults::script::State::{Cancelled, Failed, Held, Succeeded};
pub(crate) use busway_faults::script::{
    Ending, Job, MAIN, Notice, Order, Record, Script, Settings, Step,
};
pub(crate) use busway_faults::{Broker, Proxy};
pub(crate) use sandbox::{Sandbox, Target};
pub(crate) use stage::{Stage, play, play_alone};

/// Makes a test for each broker of the `scenario` in the same file.
macro_rules! on_each_broker {
    () => {
        on_each_broker!(rabbitmq: RabbitMq, redis: Redis, pgmq: Pgmq, nats: Nats);
    };
    ($($name:ident: $broker:ident),+) => {$(
        #[test]
        #[ignore = "needs brokers"]
        fn $name() -> Result<()> {
            play(Broker::$broker, module_path!(), scenario)
        }
    )+};
}
pub(crate) use on_each_broker;

pub(crate) const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) async fn until(what: &str, holds: impl Fn() -> bool) -> Result<()> {
    within(secs(30), what, holds).await
}

pub(crate) async fn within(limit: Duration, what: &str, holds: impl Fn() -> bool) -> Result<()> {
    poll(limit, what, async || Ok(holds())).await
}

pub(crate) async fn poll(
    limit: Duration,
    what: &str,
    holds: impl AsyncFn() -> Result<bool>,
) -> Result<()> {
    let began = Instant::now();
    loop {
        let asked = Instant::now();
        if holds().await? {
            return Ok(());
        }
        if asked - began > limit {
            bail!("waited {limit:?} in vain until {what}");
        }
        // A costly question is asked less often, and leaves the processors to the workers.
        tokio::time::sleep((asked.elapsed() * 4).clamp(millis(5), millis(500))).await;
    }
}
