//! Recurring messages. Every worker offers each tick of its endpoints' schedules to the store, which
//! accepts only the first. Schedules that are made at run time are in `stored`.

mod listing;
mod schedule;
pub(crate) mod stored;
mod ticks;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::backend::deadline::Backoff;
use crate::error::Error;
use crate::send::{Draft, Options, Sender};
use crate::store::{Due, TimedEntry};

pub use listing::RecurringMessage;
pub(crate) use listing::list;
pub use schedule::Schedule;
use ticks::Ticks;
pub(crate) use ticks::move_ticks;

const FEATURE: &str = "`.recurring(..)`";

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
    ticks: Ticks,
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

    /// Records a new schedule, or offers the latest tick of one that may have missed it.
    pub(crate) async fn start(
        self,
        endpoint: &str,
        handled_here: bool,
        sender: &Arc<Sender>,
    ) -> Result<impl Future<Output = ()> + use<>, Error> {
        let options = Options { to: handled_here.then(|| endpoint.into()), ..Options::default() };
        let (key, store) = (self.key(endpoint), sender.gateway.store(FEATURE)?);
        let latest = self.schedule.latest(sender.gateway.clock.now()).unwrap_or(UNIX_EPOCH);
        let ticks = Ticks::open(store, &key, self.schedule.rule(), latest).await?;
        let mut ticker =
            Ticker { key, recurring: self, ticks, options, sender: Arc::clone(sender) };
        let offered = ticker.offer_latest().await?;
        Ok(ticker.run(offered))
    }
}

impl Ticker {
    async fn run(mut self, mut offered: SystemTime) {
        let (clock, mut backoff) = (self.sender.gateway.clock.clone(), Backoff::new());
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

    async fn offer_latest(&mut self) -> Result<SystemTime, Error> {
        let gateway = &self.sender.gateway;
        let tick = self.recurring.schedule.latest(gateway.clock.now()).unwrap_or(UNIX_EPOCH);
        let outgoing =
            self.sender.address(self.recurring.draft.clone(), &self.options, None, tick)?;
        let message = TimedEntry::new(None, Due::At(tick), outgoing.into_waiting());
        self.ticks.offer(gateway.store(FEATURE)?, tick, message).await?;
        Ok(tick)
    }
}
