//! Where in the index of due times a fetch starts, and when a wait ends.
//!
//! Each handled message leaves dead entries in that index until the next vacuum, and a scan from
//! the start steps over them all. So a fetch starts where the last one stopped, or earlier if a
//! notification says so. Even a scan "from the start" may skip ahead: see [`trail`](super::trail).

use std::time::Duration;

use tokio::time::Instant;

use super::ration::Ration;
use crate::database::Timestamp;

/// How often a busy receiver scans from the start all the same, for rows that nothing announces:
/// those that were locked by a transaction that rolled back, or whose time someone has changed.
pub(super) const RESCAN: Duration = Duration::from_secs(1);
/// The least that a fetch looks ahead. Further on lie the dead entries of recent leases.
const LOOK_AHEAD: Duration = Duration::from_secs(5);
/// How far a fetch looks ahead while an old snapshot makes those dead entries costly to scan.
const GLANCE: Duration = Duration::from_millis(100);

/// Fetches may overlap, so what they find is merged towards the earliest.
pub(super) struct Position {
    /// Where the latest fetch started.
    from: Timestamp,
    /// The earliest time reached by the fetches that have ended since then.
    reached: Option<Timestamp>,
    /// When those fetches expect the next row to be due.
    next_due: Option<Instant>,
    /// Whether the next fetch follows a full batch or a wake-up, and so can skip ahead.
    resumes: bool,
    /// Whether the latest wait ended before the poll, so that our caller heeds notifications.
    woken: bool,
    scanned_all_at: Instant,
    look_ahead: Duration,
    far_looks: Ration,
}

/// The part of the index that one fetch reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scan {
    pub(super) from: Timestamp,
    pub(super) look_ahead: Duration,
    /// Whether a short batch shows that nothing else is due, or else will be announced.
    pub(super) conclusive: bool,
}

impl Position {
    pub(super) fn new() -> Self {
        Self {
            from: Timestamp::MIN,
            reached: None,
            next_due: None,
            resumes: false,
            woken: false,
            scanned_all_at: Instant::now(),
            look_ahead: busway_core::envelope::MAX_DELAY,
            far_looks: Ration::default(),
        }
    }

    /// Starts a fetch. `announced` is the earliest due time notified since the last one started.
    pub(super) fn start(&mut self, announced: Option<Timestamp>) -> Scan {
        let now = Instant::now();
        let reached = self.reached.take().unwrap_or(self.from);
        self.from = if !self.resumes || now - self.scanned_all_at >= RESCAN {
            Timestamp::MIN
        } else {
            announced.map_or(reached, |announced| announced.min(reached))
        };
        self.next_due = None;
        let scans_all = self.from == Timestamp::MIN;
        if scans_all {
            self.scanned_all_at = now;
        }
        let look_ahead = if self.far_looks.allows() { self.look_ahead } else { GLANCE };
        Scan { from: self.from, look_ahead, conclusive: scans_all || self.woken }
    }

    /// Records a full batch, whose last row was due at `reached`.
    pub(super) fn full(&mut self, reached: Timestamp) {
        self.end(reached, Duration::ZERO);
        self.resumes = true;
    }

    /// Records that nothing else was due at `reached`, nor will be for `quiet_for`.
    pub(super) fn short(&mut self, reached: Timestamp, quiet_for: Duration) {
        self.resumes &= self.reached.is_some();
        self.end(reached, quiet_for);
    }

    /// Records what it cost a scan to look ahead.
    pub(super) fn looked_ahead(&mut self, scan: Scan, cost: Duration) {
        if scan.look_ahead > GLANCE {
            self.far_looks.spend(cost);
        }
    }

    /// Makes the next fetch scan from the start.
    pub(super) fn forget(&mut self) {
        self.end(Timestamp::MIN, Duration::ZERO);
    }

    /// Starts a wait, and says when a row may fall due.
    pub(super) fn wait(&mut self, poll: Duration) -> Option<Instant> {
        self.look_ahead = poll.saturating_add(RESCAN).max(LOOK_AHEAD);
        (self.resumes, self.woken) = (false, false);
        self.next_due
    }

    /// Records that the wait ended before the poll.
    pub(super) fn woken(&mut self) {
        (self.resumes, self.woken) = (true, true);
    }

    fn end(&mut self, reached: Timestamp, quiet_for: Duration) {
        self.reached = self.reached.into_iter().chain([reached]).min();
        self.next_due =
            self.next_due.into_iter().chain(Instant::now().checked_add(quiet_for)).min();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn woken_at(reached: Timestamp) -> Position {
        let mut position = Position::new();
        position.start(None);
        position.short(reached, MINUTE);
        position.woken();
        position
    }

    #[tokio::test(start_paused = true)]
    async fn a_backlog_is_read_on_from_the_last_batch_until_a_rescan_is_due() {
        let mut position = Position::new();
        assert_eq!(position.start(None).from, Timestamp::MIN);
        position.full(Timestamp(10));
        let scan = position.start(None);
        assert_eq!((scan.from, scan.conclusive), (Timestamp(10), false));

        position.full(Timestamp(20));
        tokio::time::advance(RESCAN).await;
        assert_eq!(position.start(None).from, Timestamp::MIN);
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_commit_moves_the_start_back() {
        assert_eq!(woken_at(Timestamp(50)).start(Some(Timestamp(7))).from, Timestamp(7));
        assert_eq!(woken_at(Timestamp(50)).start(Some(Timestamp(70))).from, Timestamp(50));
    }

    #[tokio::test(start_paused = true)]
    async fn a_poll_scans_from_the_start() {
        let mut position = woken_at(Timestamp(50));
        position.start(None);
        position.short(Timestamp(60), MINUTE);
        assert_eq!(position.start(None).from, Timestamp::MIN);
    }

    #[tokio::test(start_paused = true)]
    async fn overlapping_fetches_leave_the_earlier_position_and_due_time() {
        let mut position = woken_at(Timestamp(50));
        position.start(None);
        position.start(Some(Timestamp(7)));
        position.full(Timestamp(9));
        position.short(Timestamp(60), MINUTE);

        assert_eq!(position.next_due, Some(Instant::now()));
        let scan = position.start(None);
        assert_eq!((scan.from, scan.conclusive), (Timestamp(9), true));
    }
}
