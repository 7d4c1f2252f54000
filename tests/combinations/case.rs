//! What a seed draws. Its times are in ticks, so that one case suits a virtual and a real clock.

use std::any::Any;
use std::fmt::{self, Display};
use std::sync::Arc;

use crate::dice::Dice;
use crate::faults::{self, Fault, Redeploy};
use crate::options::{Feature, Options};
use crate::workload::{self, Behaviour, Job};

/// A tenth of a second on real servers. In simulation it is that or a second, as the seed says.
pub(crate) type Ticks = u32;

/// Messages are sent, and faults begin, within this long of the start.
pub(crate) const BUSY: Ticks = 100;
pub(crate) const LEASE: Ticks = 20;
pub(crate) const TIMEOUT: Ticks = 60;
pub(crate) const SHUTDOWN: Ticks = 30;
pub(crate) const LADDER: [Ticks; 2] = [2, 5];

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) seed: u64,
    pub(crate) workers: u32,
    /// The endpoint's options at the start, and then those of each redeploy.
    pub(crate) deployments: Vec<Options>,
    pub(crate) faults: Vec<Arc<dyn Fault>>,
    /// In the order that they are sent.
    pub(crate) jobs: Vec<Job>,
}

impl Case {
    pub(crate) fn draw(seed: u64) -> Self {
        let mut case = Self {
            seed,
            workers: Dice::new(seed, "workers").pick(&[1, 2, 2, 3]),
            deployments: vec![Options::draw(seed)],
            faults: Vec::new(),
            jobs: workload::draw(seed),
        };
        faults::draw(&mut case);
        case
    }

    /// A case that is written by hand: one worker, no option and no fault.
    pub(crate) fn of(jobs: impl IntoIterator<Item = Job>) -> Self {
        let jobs = jobs.into_iter().zip(0..).map(|(job, number)| Job { number, ..job }).collect();
        Self {
            seed: 0,
            workers: 1,
            deployments: vec![Options::default()],
            faults: Vec::new(),
            jobs,
        }
    }

    /// Adds an option to the latest deployment.
    pub(crate) fn with(mut self, option: impl Feature) -> Self {
        self.deployments.last_mut().expect("there is always one").0.push(Arc::new(option));
        self
    }

    pub(crate) fn under(mut self, fault: impl Fault) -> Self {
        self.faults.push(Arc::new(fault));
        self
    }

    /// Adds a deployment with no option.
    pub(crate) fn then(mut self, redeploy: Redeploy) -> Self {
        self.deployments.push(Options::default());
        self.under(redeploy)
    }

    pub(crate) fn job(&self, number: u32) -> &Job {
        self.jobs.iter().find(|job| job.number == number).expect("only the case's jobs are sent")
    }

    /// Whether every deployment has the option `T`.
    pub(crate) fn always<T: Any>(&self) -> bool {
        self.deployments.iter().all(Options::has::<T>)
    }

    /// Whether any deployment has the option `T`.
    pub(crate) fn ever<T: Any>(&self) -> bool {
        self.deployments.iter().any(Options::has::<T>)
    }

    pub(crate) fn fault<T: Any>(&self) -> Option<&T> {
        self.faults.iter().find_map(|fault| (&**fault as &dyn Any).downcast_ref())
    }

    /// Whether no worker dies and no call fails, so that no lease, signal or answer is lost.
    pub(crate) fn is_calm(&self) -> bool {
        self.faults.iter().all(|fault| fault.is_gentle())
            && self.jobs.iter().all(|job| job.behaviour != Behaviour::Kills)
    }
}

impl Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_JOBS: usize = 30;
        writeln!(f, "  workers: {}", self.workers)?;
        self.deployments.iter().try_for_each(|options| writeln!(f, "  options: {options:?}"))?;
        writeln!(f, "  faults: {:?}", self.faults)?;
        self.jobs.iter().take(SHOWN_JOBS).try_for_each(|job| writeln!(f, "  {job}"))?;
        match self.jobs.len().saturating_sub(SHOWN_JOBS) {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more jobs"),
        }
    }
}
