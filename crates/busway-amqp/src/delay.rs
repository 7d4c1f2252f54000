//! How a delay is encoded for the broker.
//!
//! A queue expires messages only at its head, so all messages in it must wait equally long. In
//! the cascade, level `n` holds each for 2^n ticks. A message has one header for each set bit of
//! its delay, waits at those levels from the highest down, and skips the others.

use std::array;
use std::sync::LazyLock;
use std::time::Duration;

use busway_core::envelope::MAX_DELAY;
use lapin::types::AMQPValue;

use crate::names;

/// Passing a level takes a few milliseconds, so a finer tick would gain nothing.
const TICK_MILLIS: u64 = 25;

/// Enough for [`MAX_DELAY`].
const LEVEL_COUNT: usize = 34;

/// The plugin delivers anything longer at once.
const PLUGIN_MAX_MILLIS: u64 = u32::MAX as u64;

/// The broker's clock drops fractions of a millisecond, so this keeps a message from being early.
const MARGIN_MILLIS: u64 = 1;

/// What the name of each header that steers a delayed message starts with.
pub(crate) const HEADER_PREFIX: &str = "busway-delay-";

/// Marks a delayed message whose routing key is an event's type, and not a queue.
pub(crate) const EVENT_HEADER: &str = "busway-delay-event";

/// As [`EVENT_HEADER`], for an event that should pass through the buffer of its type.
pub(crate) const BUFFERED_EVENT_HEADER: &str = "busway-delay-buffered-event";

/// When a message in the cascade falls due by its sender's clock, in milliseconds since 1970.
pub(crate) const DUE_HEADER: &str = "busway-delay-due";

pub(crate) const PLUGIN_HEADER: &str = "x-delay";

pub(crate) static LEVELS: LazyLock<[Level; LEVEL_COUNT]> = LazyLock::new(|| {
    array::from_fn(|bit| Level {
        name: format!("busway.delay.{bit:02}"),
        header: format!("{HEADER_PREFIX}{bit:02}"),
        millis: TICK_MILLIS << bit,
    })
});

pub(crate) struct Level {
    /// The name of both its exchange and its queue.
    pub(crate) name: String,
    pub(crate) header: String,
    pub(crate) millis: u64,
}

/// Where delayed messages and retries wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delays {
    /// In a fixed set of replicated queues, for up to ten years. It needs no plugin.
    #[default]
    Cascade,
    /// In the delayed-message plugin, on one node, for up to 49 days. The plugin ends with
    /// RabbitMQ 4.2.
    Plugin,
}

impl Delays {
    pub(crate) fn longest(self) -> Duration {
        match self {
            Self::Cascade => MAX_DELAY,
            Self::Plugin => Duration::from_millis(PLUGIN_MAX_MILLIS - MARGIN_MILLIS),
        }
    }

    /// Gives `set` the headers for `delay`, and returns the exchange to publish to.
    pub(crate) fn spell(
        self,
        delay: Duration,
        mut set: impl FnMut(&'static str, AMQPValue),
    ) -> &'static str {
        let nanos = delay.min(self.longest()).as_nanos();
        let millis = nanos.div_ceil(1_000_000) as u64 + MARGIN_MILLIS;
        if self == Self::Plugin {
            set(PLUGIN_HEADER, AMQPValue::LongLongInt(millis as i64));
            return names::PLUGIN;
        }
        let ticks = millis.div_ceil(TICK_MILLIS);
        for (_, level) in LEVELS.iter().enumerate().filter(|(bit, _)| ticks >> bit & 1 == 1) {
            set(&level.header, true.into());
        }
        &LEVELS[ticks.ilog2() as usize].name
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn waited(delays: Delays, delay: Duration) -> Duration {
        let mut headers = Vec::new();
        let entry = delays.spell(delay, |name, value| headers.push((name, value)));
        if let [(PLUGIN_HEADER, AMQPValue::LongLongInt(millis))] = headers[..] {
            return Duration::from_millis(u32::try_from(millis).unwrap().into());
        }
        let passed = LEVELS.iter().rev().skip_while(|level| level.name != entry);
        let held = passed.filter(|level| headers.iter().any(|(name, _)| *name == level.header));
        Duration::from_millis(held.map(|level| level.millis).sum())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_delay_is_never_short_and_at_most_a_tick_long(nanos: u64, scale in 0..64u32) {
            for delays in [Delays::Cascade, Delays::Plugin] {
                let delay = Duration::from_nanos(nanos >> scale).min(delays.longest());
                let waited = waited(delays, delay);
                prop_assert!(waited > delay);
                prop_assert!(waited - delay <= Duration::from_millis(TICK_MILLIS + MARGIN_MILLIS));
            }
        }
    }

    #[test]
    fn no_level_is_longer_than_rabbitmq_allows() {
        assert!(LEVELS.iter().all(|level| level.millis <= 315_360_000_000));
    }
}
