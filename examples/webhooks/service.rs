//! The service itself, which each worker process runs.

use std::time::{Duration, SystemTime};

use busway::prelude::*;

pub(crate) const PER_SECOND: u32 = 20;
pub(crate) const AT_ONCE: usize = 2;
pub(crate) const LEASE: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize, Command)]
#[message(name = "webhooks.hook", to = "webhooks")]
pub(crate) struct Hook {
    pub(crate) number: usize,
    pub(crate) tenant: String,
    pub(crate) url: String,
    /// These two stand in for the server at the URL: how long it takes, and from when it answers.
    pub(crate) takes: Duration,
    pub(crate) up_from: SystemTime,
}

/// One attempt at a hook, as a worker prints it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) hook: Hook,
    pub(crate) number: u32,
    pub(crate) began: SystemTime,
    pub(crate) ended: SystemTime,
}

impl Attempt {
    pub(crate) fn succeeded(&self) -> bool {
        self.began >= self.hook.up_from
    }
}

pub(crate) fn endpoint() -> Endpoint {
    // ANCHOR: limits
    let deliver = deliver
        .fair_by(|hook| hook.tenant.clone())
        .rate_by(|hook| hook.tenant.clone(), Rate::per_second(PER_SECOND))
        .concurrency_by(|hook| hook.url.clone(), AT_ONCE)
        .breaker_by(|hook| hook.url.clone(), CircuitBreaker::new(3, Duration::from_secs(1)));
    // ANCHOR_END: limits
    let ladder = Ladder::new([Duration::from_millis(500); 3]);
    Endpoint::new("webhooks").lease(LEASE).retry(ladder).handle(deliver)
}

async fn deliver(hook: Hook, ctx: Context) -> Result<(), BoxError> {
    let began = SystemTime::now();
    tokio::time::sleep(hook.takes).await;
    let attempt = Attempt { hook, number: ctx.attempt(), began, ended: SystemTime::now() };
    println!("{}", serde_json::to_string(&attempt)?);
    if attempt.succeeded() { Ok(()) } else { Err("connection refused".into()) }
}
