use std::time::Duration;

use tokio::time::Instant;

/// A scan that takes less than this may run as often as it is wanted.
const CHEAP: Duration = Duration::from_millis(3);
/// A busy server can make any one scan slow, so it takes two in a row, or one as slow as this.
const PLAINLY_COSTLY: Duration = Duration::from_millis(250);
/// A costly scan is followed by a pause that is this many times as long.
const PAUSE_FACTOR: u32 = 200;

/// A rate limit that keeps a scan which has become costly to a small share of the time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ration {
    latest_cost: Duration,
    /// While the scan is costly, when it may run next.
    next_turn: Option<Instant>,
}

impl Ration {
    pub(crate) fn is_costly(&self) -> bool {
        self.next_turn.is_some()
    }

    /// Whether the scan may run now.
    pub(crate) fn allows(&self) -> bool {
        self.next_turn.is_none_or(|turn| turn <= Instant::now())
    }

    /// As [`allows`](Self::allows), and uses up the turn, in case the scan never reports its cost.
    pub(crate) fn claim(&mut self) -> bool {
        let allowed = self.allows();
        if allowed && self.is_costly() {
            self.spend(self.latest_cost);
        }
        allowed
    }

    /// Records how long the server took over the scan.
    pub(crate) fn spend(&mut self, cost: Duration) {
        let earlier = std::mem::replace(&mut self.latest_cost, cost);
        let cost = if cost >= PLAINLY_COSTLY { cost } else { cost.min(earlier) };
        self.next_turn = (cost >= CHEAP).then(|| Instant::now() + cost * PAUSE_FACTOR);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_scan_that_stays_slow_waits_its_turn_until_it_is_quick_again() {
        let (mut ration, slow) = (Ration::default(), Duration::from_millis(10));
        ration.spend(slow);
        assert!(ration.claim() && !ration.is_costly());
        ration.spend(slow);
        assert!(!ration.claim());

        tokio::time::advance(slow * PAUSE_FACTOR).await;
        assert!(ration.claim() && !ration.claim());
        ration.spend(Duration::ZERO);
        assert!(ration.claim() && ration.claim());
    }
}
