use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use futures_util::TryFutureExt;
use tokio::time::{Instant, sleep};

use super::Havoc;
use crate::server::is_newer;
use crate::soak::Work;
use crate::soak::pressure::{self, Pressure};
use crate::{Broker, Server};

/// Milliseconds before a server comes under pressure, and before each of its faults.
const BEFORE_PRESSURE: Range<u64> = 5_000..9_000;
const BEFORE_FAULT: Range<u64> = 5_000..20_000;

const LEAST_PRESSURE: Duration = Duration::from_secs(8);

/// How long workers may take to notice that a server is back.
const RECOVERY: Duration = Duration::from_secs(5);

/// RabbitMQ offers a delayed message again only three minutes after a full queue has refused it.
/// Version 3.10 also holds some back for that long after a restart.
const DELAYS_HELD_BACK: Duration = Duration::from_secs(200);

/// The reasons why work may stand still. A fault of one worker or one connection is none, since the
/// others go on. Nor is pressure, except for the delayed events that a full RabbitMQ queue refuses.
#[derive(Clone, Default)]
pub(super) struct Excuses {
    servers_away: u32,
    all_until: Option<Instant>,
    delays_until: Option<Instant>,
    delayed_events_until: Option<Instant>,
}

impl Excuses {
    pub(super) fn cover(&self, work: Work) -> bool {
        use Work::{DelayedEvents, DelayedJobs, FailingJobs, Transfers};
        let now = Some(Instant::now());
        let is_delayed = matches!(work, DelayedEvents | DelayedJobs | FailingJobs | Transfers);
        self.servers_away > 0
            || now < self.all_until
            || (is_delayed && now < self.delays_until)
            || (matches!(work, DelayedEvents) && now < self.delayed_events_until)
    }
}

impl Havoc {
    /// Puts on the pressure that can only begin before any message is sent, and lasts the whole run.
    pub(crate) async fn press_from_the_start(&self) -> Result<()> {
        for server in self.site.servers.iter().filter(|server| server.broker() == Broker::Nats) {
            pressure::limit_stream(server).await?;
            self.count("streams limited");
        }
        Ok(())
    }

    pub(super) async fn harm(&self, server: &Server, mut rng: Rng) -> Result<()> {
        while self.respite(&mut rng, BEFORE_PRESSURE).await {
            let snapshot = match server.broker() {
                Broker::Pgmq => {
                    self.count("snapshots held");
                    Some(pressure::hold_snapshot(server).await?)
                }
                _ => None,
            };
            // A full Redis that is only the store rightly takes in no more of a broker's backlog.
            let is_broker = server.url() == self.site.url;
            if (is_broker && server.broker() != Broker::Nats) || server.broker() == Broker::Pgmq {
                self.press(server).await?;
            }
            if self.respite(&mut rng, BEFORE_FAULT).await {
                self.count("servers killed");
                self.excused(server.kill().and_then(|()| server.restart())).await?;
                if server.broker() == Broker::RabbitMq && !is_newer() {
                    self.excuses.lock().delays_until = Some(Instant::now() + DELAYS_HELD_BACK);
                }
                self.site.whisper("the server is back");
            }
            drop(snapshot);
            if self.respite(&mut rng, BEFORE_FAULT).await {
                self.count("servers paused");
                self.excused(server.pause_for(Duration::from_millis(rng.u64(500..3_000)))).await?;
            }
        }
        Ok(())
    }

    /// Keeps the pressure up until what the server had has drained, or has been found to stall.
    async fn press(&self, server: &Server) -> Result<()> {
        let _pressing = self.pressure.read().await;
        let pressure = Pressure::put_on(server).await?;
        self.count(pressure.name());
        let excuse_refused_events = || {
            if server.broker() == Broker::RabbitMq {
                self.excuses.lock().delayed_events_until = Some(Instant::now() + DELAYS_HELD_BACK);
            }
        };
        excuse_refused_events();
        sleep(LEAST_PRESSURE).await;
        let mark = self.stalls.lock().mark();
        while !self.stalls.lock().is_past(&mark, |work| self.excuses.lock().cover(work)) {
            sleep(Duration::from_millis(250)).await;
        }
        excuse_refused_events();
        self.site.whisper("the pressure ends");
        pressure.lift().await
    }

    async fn excused(&self, outage: impl Future<Output = Result<()>>) -> Result<()> {
        self.excuses.lock().servers_away += 1;
        outage.await?;
        let mut excuses = self.excuses.lock();
        excuses.servers_away -= 1;
        excuses.all_until = Some(Instant::now() + RECOVERY);
        Ok(())
    }
}
