//! Every worker offers each tick to the store, which takes the first offer alone.

mod schedule;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::error::Error;
use crate::send::{Draft, Options, Sender};
use crate::store::WaitingChange;
use crate::transport::deadline::{self, Backoff, within};

pub use schedule::Schedule;

/// The time of day can be set while we sleep, so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub(crate) struct Recurring {
    pub(crate) name: String,
    pub(crate) schedule: Schedule,
    pub(crate) draft: Draft,
}

/// A recurring message of a started endpoint.
struct Ticker {
    key: String,
    recurring: Recurring,
    options: Options,
    sender: Arc<Sender>,
}

impl Recurring {
    pub(crate) fn key(&self, endpoint: &str) -> String {
        format!("{endpoint}/{}", self.name)
    }

    pub(crate) fn message_name(&self) -> &str {
        &self.draft.name
    }

    /// Offers the latest tick, which records a new schedule or catches up an old one.
    pub(crate) async fn start(
        self,
        endpoint: &str,
        handled_here: bool,
        sender: &Arc<Sender>,
    ) -> Result<impl Future<Output = ()> + use<>, Error> {
        let options = Options { to: handled_here.then(|| endpoint.into()), ..Options::default() };
        let ticker = Ticker {
            key: self.key(endpoint),
            recurring: self,
            options,
            sender: Arc::clone(sender),
        };
        ticker.record_rule().await?;
        let offered = ticker.offer_latest().await?;
        Ok(ticker.run(offered))
    }
}

impl Ticker {
    async fn run(self, mut offered: SystemTime) {
        let (clock, mut backoff) = (&self.sender.gateway.clock, Backoff::new());
        while let Some(next) = self.recurring.schedule.next_after(offered) {
            while clock.now() < next {
                tokio::time::sleep(clock.until(next).min(LONGEST_SLEEP)).await;
            }
            match self.offer_latest().await {
                Ok(tick) => (offered, backoff) = (tick.max(next), Backoff::new()),
                Err(error) => {
                    tracing::warn!(schedule = self.key, %error, "a tick could not be stored yet");
                    backoff.pause().await;
                }
            }
        }
    }

    /// Keeps an edited schedule from catching up on a tick that it never had.
    async fn record_rule(&self) -> Result<(), Error> {
        let (gateway, schedule) = (&self.sender.gateway, &self.recurring.schedule);
        let store = gateway.store("`.recurring(..)`")?;
        let (rule, latest) = (schedule.rule(), schedule.latest(gateway.clock.now()));
        let recorded =
            store.store.record_rule(&store.bus, &self.key, &rule, latest.unwrap_or(UNIX_EPOCH));
        Ok(within(deadline::CALL, recorded).await?)
    }

    async fn offer_latest(&self) -> Result<SystemTime, Error> {
        let gateway = &self.sender.gateway;
        let tick = self.recurring.schedule.latest(gateway.clock.now()).unwrap_or(UNIX_EPOCH);
        let outgoing =
            self.sender.address(self.recurring.draft.clone(), &self.options, None, tick)?;
        let envelope = outgoing.into_waiting();
        let change = WaitingChange::Tick { name: self.key.clone(), tick, envelope };
        gateway.store("`.recurring(..)`")?.change_waiting(change).await?;
        Ok(tick)
    }
}
