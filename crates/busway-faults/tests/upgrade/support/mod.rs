//! What the scenarios share. Each one begins with `use crate::support::*`.

mod peer;
mod site;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
pub(crate) use std::time::Duration;

pub(crate) use anyhow::{Context, Result, ensure};
pub(crate) use busway_faults::Broker;
pub(crate) use peer::{Build, Peer};
pub(crate) use site::{Site, play};

pub(crate) use crate::protocol::{
    Job, Kind, Letter, Order, Post, Run, Script, Settings, Spec, Unhandled, now,
};

/// Makes a test for each broker and store of the `scenario` in the same file.
macro_rules! on_each_site {
    () => {
        on_each_site!(
            rabbitmq_with_redis: RabbitMq + Some(Broker::Redis),
            rabbitmq_with_postgres: RabbitMq + Some(Broker::Pgmq),
            redis: Redis + None,
            redis_with_postgres: Redis + Some(Broker::Pgmq),
            pgmq: Pgmq + None
        );
    };
    ($($name:ident: $broker:ident + $store:expr),+) => {$(
        #[test]
        #[ignore = "needs brokers and scripts/released"]
        fn $name() -> Result<()> {
            play(Broker::$broker, $store, scenario)
        }
    )+};
}
pub(crate) use on_each_site;

/// A wait that begins just before an upgrade and, unless the machine is very busy, ends after it.
pub(crate) const ACROSS: Duration = Duration::from_secs(5);

/// A wait that no test sees the end of.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

impl Job {
    /// A job with a number that no other has.
    pub(crate) fn that(script: Script) -> Self {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        let (number, text) = (NUMBERS.fetch_add(1, Relaxed), "\"19,99 €\"\n\\ 🚌".to_owned());
        Self { number, script, key: None, not_before: None, text }
    }

    pub(crate) fn new() -> Self {
        Self::that(Script::Succeed)
    }

    pub(crate) fn under(self, key: u64) -> Self {
        Self { key: Some(key), ..self }
    }

    pub(crate) fn due_in(self, delay: Duration) -> Self {
        Self { not_before: Some(now() + delay.as_micros() as u64), ..self }
    }

    pub(crate) fn to(&self, endpoint: &str) -> Post {
        let (to, job) = (endpoint.to_owned(), self.clone());
        Post { to, job, id: None, delay: None, idempotency_key: None, schedule_key: None }
    }
}

impl Post {
    pub(crate) fn after(self, delay: Duration) -> Self {
        Self { job: self.job.due_in(delay), delay: Some(delay), ..self }
    }
}

impl Spec {
    pub(crate) fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.to_owned(), kind, lease: Duration::from_secs(30), recurring: Vec::new() }
    }

    /// For a worker that is to be killed, so that what it holds soon goes to another.
    pub(crate) fn short_lived(self) -> Self {
        Self { lease: ACROSS, ..self }
    }
}

impl Run {
    pub(crate) fn is_early(&self) -> bool {
        self.due > Some(self.span.start)
    }

    /// Checks that a handler would know this for the message that it had in an earlier run.
    pub(crate) fn check_repeats(&self, earlier: &Self) -> Result<()> {
        let is_same = self.id == earlier.id && self.idempotency_key == earlier.idempotency_key;
        ensure!(is_same, "{earlier:?} came again as {self:?}");
        Ok(())
    }
}

/// Asks until there is an answer.
pub(crate) async fn until<T>(what: &str, ask: impl AsyncFn() -> Result<Option<T>>) -> Result<T> {
    let asking = async {
        loop {
            if let Some(answer) = ask().await? {
                return Ok(answer);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    let limit = Duration::from_secs(90);
    let answer = tokio::time::timeout(limit, asking).await;
    answer.ok().with_context(|| format!("waited {limit:?} in vain until {what}"))?
}
