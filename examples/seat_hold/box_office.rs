//! Stands in for the application's database, and keeps what has happened to each seat.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use busway::prelude::*;
use tokio::sync::watch;

pub(crate) const HOLD: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// Tells this run's seats from any that an interrupted run left in the broker.
    pub(crate) show: u64,
    pub(crate) name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Held,
    Paid,
    Released,
    ReleaseSkipped,
    ReleaseCancelled,
}

type History = BTreeMap<Seat, Vec<Step>>;

#[derive(Clone)]
pub(crate) struct BoxOffice {
    show: u64,
    opened: Instant,
    history: watch::Sender<History>,
}

impl BoxOffice {
    pub(crate) fn new() -> Self {
        let show = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        Self { show: show as u64, opened: Instant::now(), history: watch::Sender::default() }
    }

    pub(crate) fn seat(&self, name: &str) -> Seat {
        Seat { show: self.show, name: name.to_owned() }
    }

    pub(crate) fn history(&self) -> History {
        self.history.borrow().clone()
    }

    pub(crate) fn is_paid(&self, seat: &Seat) -> bool {
        self.history.borrow().get(seat).is_some_and(|steps| steps.contains(&Step::Paid))
    }

    pub(crate) fn write(&self, seat: &Seat, step: Step) {
        if seat.show != self.show {
            return;
        }
        let what = match step {
            Step::Held => "is held",
            Step::Paid => "is paid",
            Step::Released => "is released",
            Step::ReleaseSkipped => "has its release skipped on arrival",
            Step::ReleaseCancelled => "has its release cancelled by key",
        };
        println!("{:>5} ms  seat {} {what}", self.opened.elapsed().as_millis(), seat.name);
        self.history.send_modify(|history| history.entry(seat.clone()).or_default().push(step));
    }

    /// Gives up after a while, and leaves the history to tell why.
    pub(crate) async fn wait_for(&self, expected: &History) {
        let mut history = self.history.subscribe();
        let _ = tokio::time::timeout(LONGEST_WAIT, history.wait_for(|now| now == expected)).await;
    }
}
