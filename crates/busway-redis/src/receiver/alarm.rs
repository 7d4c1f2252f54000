use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// The time at which to ask the server again. It starts out due.
///
/// Redis times a blocked read only to its 100 ms tick, so due times are kept here.
pub(super) struct Alarm(watch::Sender<Instant>);

/// The longest that an alarm is set for, which keeps any answer from overflowing an `Instant`.
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

impl Alarm {
    pub(super) fn new() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }

    pub(super) fn is_due(&self) -> bool {
        *self.0.borrow() <= Instant::now()
    }

    /// Makes the alarm ring within `delay`. It never moves the alarm later.
    pub(super) fn ring_within(&self, delay: Duration) {
        self.ring_after(Instant::now(), delay);
    }

    /// The same, for a delay that began at `start`.
    pub(super) fn ring_after(&self, start: Instant, delay: Duration) {
        let time = start + delay.min(LONGEST);
        self.0.send_if_modified(|current| {
            let is_sooner = time < *current;
            *current = time.min(*current);
            is_sooner
        });
    }

    /// Clears the alarm before asking the server, so that a notice during the call is not lost.
    pub(super) fn ask(&self) -> Question<'_> {
        self.0.send_replace(Instant::now() + LONGEST);
        Question { alarm: self, delay: Duration::ZERO }
    }

    pub(super) async fn rung(&self) {
        let mut changes = self.0.subscribe();
        while !self.is_due() {
            let time = *changes.borrow_and_update();
            tokio::select! {
                () = sleep_until(time) => {}
                _ = changes.changed() => {}
            }
        }
    }
}

/// A cleared alarm. If this is dropped with no answer, the alarm is due again.
pub(super) struct Question<'a> {
    alarm: &'a Alarm,
    delay: Duration,
}

impl Question<'_> {
    /// Sets the alarm from the server's answer. `None` means that nothing is scheduled.
    pub(super) fn answer(mut self, milliseconds: Option<u64>) {
        self.delay = milliseconds.map_or(LONGEST, Duration::from_millis);
    }
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        self.alarm.ring_within(self.delay);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn news_that_overtakes_an_answer_is_kept() {
        let (alarm, start) = (Alarm::new(), Instant::now());
        let question = alarm.ask();
        alarm.ring_within(Duration::from_millis(5));
        question.answer(Some(60_000));
        alarm.rung().await;
        assert_eq!(start.elapsed(), Duration::from_millis(5));
    }

    #[tokio::test]
    async fn a_question_with_no_answer_leaves_the_alarm_due() {
        let alarm = Alarm::new();
        let question = alarm.ask();
        assert!(!alarm.is_due());
        drop(question);
        assert!(alarm.is_due());
    }
}
