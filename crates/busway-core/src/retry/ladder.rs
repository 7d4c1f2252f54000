use std::sync::Arc;
use std::time::Duration;

/// The waits before each retry. A message whose last retry fails is dead-lettered.
///
/// Each wait is spent in the broker, and is lengthened by up to a tenth at random. The default is
/// 1 s, 5 s, 30 s, 2 min and 10 min.
///
/// ```
/// # use busway::Ladder;
/// # use std::time::Duration;
/// let secs = Duration::from_secs;
/// assert_eq!(Ladder::exponential(secs(1), 3), Ladder::new([secs(1), secs(2), secs(4)]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ladder(Arc<[Duration]>);

impl Ladder {
    /// One retry for each wait.
    pub fn new(waits: impl IntoIterator<Item = Duration>) -> Self {
        Self(waits.into_iter().collect())
    }

    /// This many retries, whose waits double from `first`.
    pub fn exponential(first: Duration, retries: usize) -> Self {
        let waits = std::iter::successors(Some(first), |wait| Some(wait.saturating_mul(2)));
        Self::new(waits.take(retries))
    }

    /// No retries: the first failure is final.
    pub fn none() -> Self {
        Self::new([])
    }

    /// The same ladder, with no wait longer than `longest`.
    pub fn capped_at(self, longest: Duration) -> Self {
        Self::new(self.0.iter().map(|wait| longest.min(*wait)))
    }

    /// The wait after this attempt has failed, counting from 1, or `None` if it was the last.
    pub fn wait_after(&self, attempt: u32) -> Option<Duration> {
        self.0.get(attempt.checked_sub(1)? as usize).copied()
    }

    /// The wait before each retry.
    pub fn waits(&self) -> &[Duration] {
        &self.0
    }
}

impl Default for Ladder {
    fn default() -> Self {
        Self::new([1, 5, 30, 120, 600].map(Duration::from_secs))
    }
}
