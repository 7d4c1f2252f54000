use std::time::Duration;

use busway::{Bus, Error};
use fastrand::Rng;

use crate::script::{Job, Notice, Parcel, SIDE, Script, Step};
use crate::soak::plan::Flaw;
use crate::soak::{End, Work};

/// All but plain jobs and parcels go to the side endpoint, so that they do not wait behind the bulk.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Job(Script),
    Delayed(Duration),
    /// It waits in the store, and a relay sends it.
    Scheduled(Duration),
    Notice(Option<Duration>),
    Parcel,
}

impl Kind {
    pub(super) fn draw(rng: &mut Rng, has_store: bool, is_lull: bool) -> Self {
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

    pub(super) fn ends(self) -> &'static [End] {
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

    pub(super) fn work(self) -> Work {
        match self {
            Self::Job(Script::Doomed | Script::Fail(_)) => Work::FailingJobs,
            Self::Job(Script::Publish) => Work::PublishingJobs,
            Self::Job(_) => Work::PlainJobs,
            Self::Delayed(_) => Work::DelayedJobs,
            Self::Scheduled(_) => Work::ScheduledJobs,
            Self::Notice(None) => Work::Events,
            Self::Notice(Some(_)) => Work::DelayedEvents,
            Self::Parcel => Work::LargeJobs,
        }
    }

    pub(super) async fn send(
        self,
        number: u64,
        bus: &Bus,
        flaw: Option<Flaw>,
    ) -> Result<(), Error> {
        let wait = |delay| if flaw == Some(Flaw::FiresEarly) { delay * 3 / 4 } else { delay };
        let delayed = |delay| bus.send(Job::due_in(delay, number)).to(SIDE).after(wait(delay));
        match self {
            Self::Job(Script::Succeed) => bus.send(Job::new(number)).await,
            Self::Job(script) => bus.send(Job::that(script, number)).to(SIDE).await,
            Self::Delayed(delay) => delayed(delay).await,
            Self::Scheduled(delay) => delayed(delay).schedule_key(format!("soak-{number}")).await,
            Self::Parcel => bus.send(Parcel::new(number)).await,
            Self::Notice(None) => bus.publish(Notice::from(Job::new(number))).await,
            Self::Notice(Some(delay)) => {
                bus.publish(Notice::from(Job::due_in(delay, number))).after(wait(delay)).await
            }
        }
    }
}
