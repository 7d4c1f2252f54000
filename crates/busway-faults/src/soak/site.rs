use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use tokio::time::Instant;

use super::Plan;
use crate::{Broker, Server};

/// Where one soak runs.
pub(super) struct Site {
    pub(super) plan: Plan,
    pub(super) seed: u64,
    pub(super) url: String,
    pub(super) store: Option<String>,
    /// The servers that this soak started, which are the only ones that it may harm.
    pub(super) servers: Vec<Server>,
    opened: Instant,
}

impl Site {
    pub(super) async fn open(plan: Plan) -> Result<Arc<Self>> {
        let mut servers = Vec::new();
        if let Some(broker) = plan.broker {
            servers.push(Server::start(broker).await?);
            match (broker, plan.transfers) {
                (Broker::Pgmq, _) | (Broker::Redis, None) => {}
                (_, Some(_)) => servers.push(Server::start(Broker::Pgmq).await?),
                (_, None) => servers.push(Server::start(Broker::Redis).await?),
            }
        }
        let own_url = |place: usize| servers.get(place).map(|own| own.url().to_owned());
        let url = own_url(0).or(plan.url.clone()).context("give --broker or --url")?;
        let store = own_url(1).or(plan.store.clone());
        let seed = plan.seed.unwrap_or_else(|| fastrand::u32(..).into());
        Ok(Arc::new(Self { plan, seed, url, store, servers, opened: Instant::now() }))
    }

    /// Each task draws from its own generator, so that its choices do not depend on timing.
    pub(super) fn generators(&self) -> impl FnMut() -> Rng + use<> {
        let mut root = Rng::with_seed(self.seed);
        move || root.fork()
    }

    pub(super) fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    pub(super) fn say(&self, news: impl Display) {
        eprintln!("{:7.1} s  {news}", self.age().as_secs_f64());
    }

    pub(super) async fn show_progress(&self, progress: impl Fn() -> String) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_secs(10)).await;
            self.say(progress());
        }
    }

    pub(super) fn whisper(&self, detail: impl Display) {
        if self.plan.verbose {
            self.say(detail);
        }
    }
}
