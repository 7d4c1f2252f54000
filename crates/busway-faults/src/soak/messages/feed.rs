//! The senders.

use std::time::Duration;

use anyhow::Result;
use busway::{Bus, header};
use fastrand::Rng;
use futures_util::future::{try_join_all, try_join3};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use super::kind::Kind;
use super::ledger::Ledger;
use crate::script::{Job, LIMITED, LINE, Parcel, Script};
use crate::soak::{Site, Work, until_accepted};

/// The sender waits while this many messages are unfinished, which bounds memory and backlog.
const MOST_UNFINISHED: u64 = 50_000;
const SENDS_IN_FLIGHT: usize = 2_000;
const PARCELS_IN_FLIGHT: usize = 16;

const KEYS: u32 = 50;

/// Each period begins with a trickle, since a backlog would hide both a message that came early
/// and a worker that missed its wake-up.
const PERIOD: Duration = Duration::from_secs(20);
const LULL: Duration = Duration::from_secs(4);

/// Large messages come in a run, this far into every other period. By then the workers have grown
/// used to small ones, and ask for many at once.
const PARCELS_AT: Duration = Duration::from_secs(14);
const PARCELS: u32 = 200;
const PARCELS_FOR_EACH_KEY: u32 = 2;

pub(super) struct Feed<'a> {
    site: &'a Site,
    bus: &'a Bus,
    ledger: &'a Mutex<Ledger>,
    has_store: bool,
    began: Instant,
    pub(super) end: Instant,
    parcel_slots: Semaphore,
}

impl<'a> Feed<'a> {
    pub(super) fn new(
        site: &'a Site,
        bus: &'a Bus,
        ledger: &'a Mutex<Ledger>,
        has_store: bool,
    ) -> Self {
        let (began, parcel_slots) = (Instant::now(), Semaphore::new(PARCELS_IN_FLIGHT));
        let end = began + Duration::from_secs(site.plan.seconds.into());
        Self { site, bus, ledger, has_store, began, end, parcel_slots }
    }

    /// Sends until the plan's time is up, and waits until all is accepted.
    pub(super) async fn run(&self) -> Result<()> {
        let mut rng = self.site.generators();
        let keys = (0..if self.has_store { KEYS } else { 0 }).map(|key| self.line(key, rng()));
        try_join3(try_join_all(keys), self.bulk(), self.limited(rng())).await.map(drop)
    }

    /// Sends each job once the one before it is accepted, which is what gives them an order.
    async fn line(&self, key: u32, mut rng: Rng) -> Result<()> {
        let (mut ahead, mut parcels) = (None, 0);
        while Instant::now() < self.end {
            let script = match rng.u16(..500) {
                0..1 => Script::Doomed,
                1..11 => Script::Fail(rng.u32(1..=2)),
                11..61 => Script::Work(rng.u64(1..50)),
                _ => Script::Succeed,
            };
            let is_parcel = self.takes_parcel(&mut parcels, PARCELS_FOR_EACH_KEY);
            let (kind, slot) = match is_parcel {
                true => (Kind::Parcel, Some(self.parcel_slots.acquire().await?)),
                false => (Kind::Job(script), None),
            };
            let number = self.ledger.lock().expect(kind, Work::OrderedJobs);
            self.ledger.lock().order.expect(number, ahead.replace(number));
            let sending = || match kind {
                Kind::Parcel => self.bus.send(Parcel::new(number)),
                _ => self.bus.send(Job::that(script, number)),
            };
            // With one id, a copy that turns up late is a duplicate and not a new message.
            let send =
                async || sending().to(LINE).partition_key(key).header(header::ID, number).await;
            until_accepted(send).await?;
            drop(slot);
            self.ledger.lock().accept(number);
            // Half follow on the heels of the one before, where order is at most risk.
            if rng.bool() {
                sleep(Duration::from_millis(rng.u64(..400))).await;
            }
        }
        Ok(())
    }

    /// Sends bursts that are well over the limits, and on average about half of what they allow.
    async fn limited(&self, mut rng: Rng) -> Result<()> {
        while self.has_store && Instant::now() < self.end {
            let mut job = || {
                let script = match rng.u8(..20) {
                    0 => Script::Fail(1),
                    _ => Script::Work(rng.u64(1..50)),
                };
                let mut ledger = self.ledger.lock();
                let number = ledger.expect(Kind::Job(script), Work::LimitedJobs);
                ledger.limits.expect(number);
                Job::that(script, number)
            };
            let burst = Vec::from_iter((0..120).map(|_| job()));
            let send = async |job: Job| {
                until_accepted(async || self.bus.send(job).to(LIMITED).await).await?;
                self.ledger.lock().accept(job.number);
                anyhow::Ok(())
            };
            try_join_all(burst.into_iter().map(send)).await?;
            sleep_until(self.end.min(Instant::now() + Duration::from_secs(5))).await;
        }
        Ok(())
    }

    async fn bulk(&self) -> Result<()> {
        let (mut rng, mut parcels) = (Rng::with_seed(self.site.seed), 0);
        let kinds = stream::repeat_with(|| {
            let is_lull = self.began.elapsed().as_secs() % PERIOD.as_secs() < LULL.as_secs();
            match self.takes_parcel(&mut parcels, PARCELS) {
                true => (Kind::Parcel, false),
                false => (Kind::draw(&mut rng, self.has_store, is_lull), is_lull),
            }
        });
        let numbered = kinds.then(async |(kind, is_lull)| {
            if is_lull {
                sleep(Duration::from_millis(5)).await;
            }
            while self.ledger.lock().audit.unfinished() >= MOST_UNFINISHED {
                sleep(Duration::from_millis(5)).await;
            }
            let slot = match kind {
                Kind::Parcel => Some(self.parcel_slots.acquire().await?),
                _ => None,
            };
            Ok((kind, self.ledger.lock().expect(kind, kind.work()), slot))
        });
        let send = async |(kind, number, _slot): (Kind, u64, _)| {
            until_accepted(async || kind.send(number, self.bus, self.site.plan.flaw).await).await?;
            self.ledger.lock().accept(number);
            Ok(())
        };
        let numbered = numbered.take_until(sleep_until(self.end));
        numbered.try_for_each_concurrent(SENDS_IN_FLIGHT, send).await
    }

    /// Whether a sender that has `sent` so many parcels owes another, which it then counts.
    fn takes_parcel(&self, sent: &mut u32, in_each_run: u32) -> bool {
        let since_first = self.began.elapsed().checked_sub(PARCELS_AT);
        let runs = since_first.map_or(0, |time| time.as_secs() / (2 * PERIOD.as_secs()) + 1);
        let is_owed = u64::from(*sent) < runs * u64::from(in_each_run);
        *sent += u32::from(is_owed);
        is_owed
    }
}
