use std::time::Duration;

use crate::envelope::header;
use crate::transport::{Outcome, Successor};

/// How many messages a consumer has finished with.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) done: u64,
    /// Those that were retried or dead-lettered for a failure.
    pub(crate) failed: u64,
    /// The time that both kinds took.
    pub(crate) busy: Duration,
}

impl Totals {
    pub(super) fn add(&mut self, outcome: &Outcome, took: Duration) {
        let has_error = |it: &Successor| match it {
            Successor::Retry { stamp, .. } | Successor::Dead { stamp } => {
                stamp.get(header::ERROR).is_some()
            }
        };
        match outcome {
            Outcome::Done => self.done += 1,
            Outcome::Replace { successors, .. } if successors.iter().any(has_error) => {
                self.failed += 1
            }
            _ => return,
        }
        self.busy += took;
    }
}
