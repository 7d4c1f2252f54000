//! The soak of numbered messages.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use busway::transport::QueueSpec;
use busway::{Bus, DeadLetter, DeadReason, Error, Message, header};
use fastrand::Rng;
use futures_util::future::{try_join, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::havoc::Havoc;
use super::plan::Flaw;
use super::{Audit, End, OrderAudit, Site, drain, until_accepted};
use crate::script::{Job, LINE, Line, MAIN, Notice, SIDE, Script, Settings, Step, now};

/// The sender waits while this many messages are unfinished, which bounds memory and backlog.
const MOST_UNFINISHED: u64 = 50_000;
const SENDS_IN_FLIGHT: usize = 2_000;

const KEYS: u32 = 50;
const LADDER: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

/// Each period begins with a trickle, since a backlog would hide both a message that came early
/// and a worker that missed its wake-up.
const PERIOD: Duration = Duration::from_secs(20);
const LULL: Duration = Duration::from_secs(4);

/// All but plain jobs go to the side endpoint, so that they do not wait behind the bulk.
#[derive(Clone, Copy)]
enum Kind {
    Job(Script),
    Delayed(Duration),
    /// It waits in the store, and a relay sends it.
    Scheduled(Duration),
    Notice(Option<Duration>),
}

impl Kind {
    fn draw(rng: &mut Rng, has_store: bool, is_lull: bool) -> Self {
        let (longest_delay, choices) = if is_lull { (500_000, 110) } else { (2_000_000, 1000) };
        let delay = Duration::from_micros(rng.u64(1..longest_delay));
        match rng.u16(..choices) {
            0..1 => Self::Job(Script::Doomed),
            1..11 => Self::Job(Script::Fail(rng.u32(1..=2))),
            11..21 => Self::Job(Script::Publish),
            21..41 => Self::Job(Script::Work(rng.u64(1..50))),
            41..46 if has_store => Self::Scheduled(delay),
            41..66 => Self::Delayed(delay),
            66..71 => Self::Notice(Some(delay)),
            71..100 => Self::Notice(None),
            _ => Self::Job(Script::Succeed),
        }
    }

    fn ends(self) -> &'static [End] {
        const JOB: End = End::Handled(Step::Job);
        const AT_MAIN: End = End::Handled(Step::MainNotice);
        const AT_SIDE: End = End::Handled(Step::SideNotice);
        match self {
            Self::Job(Script::Doomed) => &[End::Dead],
            Self::Job(Script::Publish) => &[JOB, AT_MAIN, AT_SIDE],
            Self::Notice(_) => &[AT_MAIN, AT_SIDE],
            _ => &[JOB],
        }
    }

    async fn send(self, number: u64, bus: &Bus, flaw: Option<Flaw>) -> Result<(), Error> {
        let wait = |delay| if flaw == Some(Flaw::FiresEarly) { delay * 3 / 4 } else { delay };
        let delayed = |delay| bus.send(Job::due_in(delay, number)).to(SIDE).after(wait(delay));
        match self {
            Self::Job(Script::Succeed) => bus.send(Job::new(number)).await,
            Self::Job(script) => bus.send(Job::that(script, number)).to(SIDE).await,
            Self::Delayed(delay) => delayed(delay).await,
            Self::Scheduled(delay) => delayed(delay).schedule_key(format!("soak-{number}")).await,
            Self::Notice(None) => bus.publish(Notice::from(Job::new(number))).await,
            Self::Notice(Some(delay)) => {
                bus.publish(Notice::from(Job::due_in(delay, number))).after(wait(delay)).await
            }
        }
    }
}

pub(super) async fn soak(site: &Arc<Site>) -> Result<bool> {
    let havoc = Havoc::new(site).await?;
    let auditor = crate::connect(&site.url, site.store.as_deref()).await?;
    for name in [MAIN, SIDE] {
        let queue = QueueSpec { subscribe: vec![Notice::NAME.into()], ..QueueSpec::new(name) };
        auditor.admin().declare(&queue).await?;
    }
    let sender = havoc.sender().await?;
    // No soak sends a million messages a second, so these numbers are above any earlier run's.
    let audit = Arc::new(Mutex::new(Audit::new(now())));
    let order = Arc::new(Mutex::new(OrderAudit::new(LADDER.len() as u32 + 1)));
    let has_store = !matches!(auditor.admin().scheduled(1).await, Err(Error::NeedsStore(_)));

    let acks_early = site.plan.flaw == Some(Flaw::AcksEarly);
    let line = if site.plan.flaw == Some(Flaw::NoOrder) { Line::Unordered } else { Line::Ordered };
    let line = has_store.then_some(line);
    let reports = (Arc::clone(&audit), Arc::clone(&order));
    let work = async {
        let end = Instant::now() + Duration::from_secs(site.plan.seconds.into());
        let mut rng = site.generators();
        let keys = (0..if has_store { KEYS } else { 0 })
            .map(|key| feed_key(key, rng(), end, &sender, &audit, &order));
        try_join(try_join_all(keys), feed(site, end, has_store, &sender, &audit, &havoc)).await?;
        drain(&site.plan, async || Ok(audit.lock().unfinished())).await
    };
    let progress = || {
        let audit = audit.lock();
        format!("{} accepted, {} unfinished", audit.figures().accepted, audit.unfinished())
    };
    let result = tokio::select! {
        result = havoc.around(
            |settings| Settings { acks_early, line, ladder: LADDER.into(), ..settings },
            move |run| {
                reports.0.lock().note_run(run);
                reports.1.lock().note_run(run);
            },
            work,
        ) => result,
        never = collect_dead_letters(site, &auditor, &audit) => match never {},
        never = site.show_progress(progress) => match never {},
    };

    let figures = audit.lock().figures();
    println!("{havoc}\n{figures}\n{}", order.lock());
    if figures.lost > 0 {
        for endpoint in [MAIN, SIDE, LINE] {
            site.say(format_args!("{endpoint} has {:?}", auditor.admin().depth(endpoint).await));
        }
    }
    result.context("the soak was cut short, so unfinished messages show as lost")?;
    Ok(figures.pass() && order.lock().out_of_order() == 0)
}

/// Sends each job once the one before it is accepted, which is what gives them an order.
async fn feed_key(
    key: u32,
    mut rng: Rng,
    end: Instant,
    bus: &Bus,
    audit: &Mutex<Audit>,
    order: &Mutex<OrderAudit>,
) -> Result<()> {
    let mut ahead = None;
    while Instant::now() < end {
        let script = match rng.u16(..500) {
            0..1 => Script::Doomed,
            1..11 => Script::Fail(rng.u32(1..=2)),
            11..61 => Script::Work(rng.u64(1..50)),
            _ => Script::Succeed,
        };
        let number = audit.lock().expect(Kind::Job(script).ends());
        order.lock().expect(number, ahead.replace(number));
        let sending = || bus.send(Job::that(script, number)).to(LINE).partition_key(key);
        // With one id, a copy that turns up late is a duplicate and not a new message.
        until_accepted(async || sending().header(header::ID, number).await).await?;
        audit.lock().accept();
        // Half follow on the heels of the one before, where order is at most risk.
        if rng.bool() {
            sleep(Duration::from_millis(rng.u64(..400))).await;
        }
    }
    Ok(())
}

async fn feed(
    site: &Site,
    end: Instant,
    has_store: bool,
    bus: &Bus,
    audit: &Mutex<Audit>,
    havoc: &Havoc,
) -> Result<()> {
    let mut rng = Rng::with_seed(site.seed);
    let time_is_up = async {
        sleep_until(end).await;
        havoc.calm();
    };
    let began = Instant::now();
    let kinds = stream::repeat_with(|| {
        let is_lull = began.elapsed().as_secs() % PERIOD.as_secs() < LULL.as_secs();
        (Kind::draw(&mut rng, has_store, is_lull), is_lull)
    });
    let numbered = kinds.then(async |(kind, is_lull)| {
        if is_lull {
            sleep(Duration::from_millis(5)).await;
        }
        while audit.lock().unfinished() >= MOST_UNFINISHED {
            sleep(Duration::from_millis(5)).await;
        }
        Ok((kind, audit.lock().expect(kind.ends())))
    });
    let send = async |(kind, number): (Kind, u64)| {
        until_accepted(async || kind.send(number, bus, site.plan.flaw).await).await?;
        audit.lock().accept();
        Ok(())
    };
    numbered.take_until(time_is_up).try_for_each_concurrent(SENDS_IN_FLIGHT, send).await
}

/// Removes each dead letter that it has counted, so that those do not pile up either.
async fn collect_dead_letters(
    site: &Arc<Site>,
    bus: &Bus,
    audit: &Arc<Mutex<Audit>>,
) -> Infallible {
    loop {
        sleep(Duration::from_secs(2)).await;
        for endpoint in [MAIN, SIDE, LINE] {
            let (audit, teller) = (Arc::clone(audit), Arc::clone(site));
            let count = move |letter: &DeadLetter| {
                if letter.reason() != DeadReason::Failed {
                    teller.say(format_args!("{} is dead: {}", letter.id(), letter.error()));
                }
                let numbered = serde_json::from_slice::<Notice>(&letter.envelope().body);
                numbered.map(|numbered| audit.lock().note_dead(numbered.number)).is_ok()
            };
            if let Err(error) = bus.admin().dead_letters(endpoint).filter(count).purge().await {
                site.whisper(format_args!("cannot read dead letters now: {error}"));
            }
        }
    }
}
