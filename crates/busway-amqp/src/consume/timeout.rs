//! RabbitMQ's consumer timeout, after which it takes a message back whatever the worker does.
//!
//! From 4.3 on, a consumer chooses its own timeout. Earlier versions ignore that choice, and reveal
//! their timeout only in the error with which they close the channel.

use std::time::Duration;

use lapin::types::{AMQPValue, FieldTable};
use parking_lot::Mutex;

/// Added to the handler's timeout, to cover the wait before it starts and the storing of its retry.
/// It equals RabbitMQ's default consumer timeout.
const ALLOWANCE: Duration = Duration::from_mins(30);

pub(super) struct ConsumerTimeout {
    wanted: Duration,
    learned: Mutex<Option<Duration>>,
}

impl ConsumerTimeout {
    pub(super) fn new(wanted: Duration) -> Self {
        Self { wanted, learned: Mutex::default() }
    }

    /// The broker's limit, if that is known to be shorter than what is wanted.
    pub(super) fn limit(&self) -> Option<Duration> {
        self.learned.lock().filter(|limit| *limit < self.wanted)
    }

    fn asked(&self) -> Duration {
        self.wanted.saturating_add(ALLOWANCE)
    }

    pub(super) fn consumer_arguments(&self) -> FieldTable {
        let millis = u32::try_from(self.asked().as_millis()).unwrap_or(u32::MAX);
        let mut arguments = FieldTable::default();
        arguments.insert("x-consumer-timeout".into(), AMQPValue::LongLongInt(millis.into()));
        arguments
    }

    /// Reads the limit from the error text with which the broker closed a channel.
    pub(super) fn learn(&self, cause: &str) {
        let after = cause.split_once("Timeout value used: ").map(|(_, after)| after);
        if let Some(millis) = after.and_then(|after| after.split_once(" ms")?.0.parse().ok()) {
            *self.learned.lock() = Some(Duration::from_millis(millis));
        }
    }

    /// RabbitMQ 4.3 cancels a consumer that has timed out just as it does one whose queue was
    /// deleted. Only the age of the oldest message tells them apart, and we see that a little late.
    pub(super) fn explains_cancel(&self, oldest_held: Duration) -> bool {
        oldest_held >= self.asked().saturating_sub(ALLOWANCE / 10)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_hours(1);

    #[test]
    fn a_consumer_asks_for_more_than_its_handlers_may_take() {
        let timeout = ConsumerTimeout::new(HOUR);

        assert_eq!(timeout.limit(), None);

        let asked = timeout.consumer_arguments().inner().get("x-consumer-timeout").cloned();
        assert_eq!(asked, Some(AMQPValue::LongLongInt(90 * 60_000)));
        assert!(timeout.explains_cancel(Duration::from_mins(89)));
        assert!(!timeout.explains_cancel(HOUR));
    }

    #[test]
    fn only_a_limit_that_is_stated_and_shorter_is_reported() {
        let timeout = ConsumerTimeout::new(HOUR);

        timeout.learn("timed out. Timeout value used: -1 ms. This timeout value can be configured");
        assert_eq!(timeout.limit(), None);
        timeout.learn("timed out. Timeout value used: 60000 ms. This timeout value can be");
        assert_eq!(timeout.limit(), Some(Duration::from_mins(1)));
        timeout.learn("timed out. Timeout value used: 7200000 ms. This timeout value can be");
        assert_eq!(timeout.limit(), None);
    }
}
