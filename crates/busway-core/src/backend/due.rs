use std::time::{Duration, SystemTime};

/// When a message may first be delivered. A backend rounds up, never down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Due {
    /// At once.
    #[default]
    Now,
    /// This long after the broker takes it, by the broker's clock.
    After(Duration),
    /// At this time, which may have passed but is not before 1970.
    At(SystemTime),
}

impl Due {
    /// How long is left to wait at the time `now`.
    pub fn delay(self, now: SystemTime) -> Duration {
        match self {
            Self::Now => Duration::ZERO,
            Self::After(delay) => delay,
            Self::At(time) => time.duration_since(now).unwrap_or_default(),
        }
    }
}
