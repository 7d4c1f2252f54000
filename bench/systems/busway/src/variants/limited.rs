use busway::prelude::*;

use super::Variant;
use crate::{endpoint, handle};

/// Limits that are too wide to hold anything back, on 1,000 keys.
pub enum Limited {
    Rate,
    Concurrency,
    /// Fairness, and a limit of each kind.
    All,
}

impl Variant for Limited {
    fn endpoint(&self, index: u64) -> Endpoint {
        let (key, rate) = (|task: &crate::Task| task.0.id % 1000, Rate::per_second(1_000_000));
        endpoint(index).handle(match self {
            Self::Rate => handle.rate_by(key, rate),
            Self::Concurrency => handle.concurrency_by(key, 1000),
            Self::All => (handle.fair_by(key).rate_by(key, rate).concurrency_by(key, 1000))
                .breaker_by(key, CircuitBreaker::default()),
        })
    }
}
