use std::time::Duration;

use tokio::time::Instant;

use super::Settings;
use crate::transport::FETCH_BYTES;

/// The buffer holds about as many messages as the handlers finish in this long.
const PERIOD: Duration = Duration::from_millis(100);
const QUICK_HANDLER: Duration = Duration::from_micros(5);
const SLOW_HANDLER: Duration = Duration::from_millis(500);
const MAX_BUFFER: usize = 2048;
const MAX_BUFFER_BYTES: usize = 16 << 20;
/// How many messages to ask for while their size is unknown.
const FIRST_FETCH: usize = 8;

/// How many messages to hold: one for each slot, and a buffer that follows the handlers' pace.
///
/// Quick handlers double the buffer with each round trip. Slow ones leave it near zero, and so
/// leave the messages to other workers.
pub(super) struct Window {
    concurrency: usize,
    /// The buffer holds the work of `PERIOD` divided by this.
    divisor: usize,
    period_began: Instant,
    finished_now: usize,
    finished_before: usize,
    /// The most that the buffer may hold, given the size of recent messages.
    most: usize,
    /// The most that one fetch may bring, given the size of recent messages.
    largest_fetch: usize,
    /// A moving average of the time that a handler takes.
    pace_nanos: u64,
}

impl Window {
    pub(super) fn new(settings: &Settings, now: Instant) -> Self {
        Self {
            concurrency: settings.concurrency,
            divisor: if settings.buffers_briefly { 8 } else { 1 },
            period_began: now,
            finished_now: 0,
            finished_before: 0,
            most: MAX_BUFFER,
            largest_fetch: FIRST_FETCH,
            pace_nanos: QUICK_HANDLER.as_nanos() as u64 * 2,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.concurrency + self.buffer()
    }

    pub(super) fn buffer(&self) -> usize {
        (self.finished_now.max(self.finished_before) / self.divisor).min(self.most)
    }

    /// The most that the window can grow to, given the size of recent messages.
    pub(super) fn most_held(&self) -> usize {
        self.concurrency + self.most
    }

    pub(super) fn largest_fetch(&self) -> usize {
        self.largest_fetch
    }

    /// Whether enough of the buffer has been used to make a fetch likely.
    pub(super) fn has_drained(&self, buffered: usize) -> bool {
        buffered * 4 <= self.buffer() * 3
    }

    pub(super) fn advance(&mut self, now: Instant) {
        let elapsed = now.saturating_duration_since(self.period_began);
        if elapsed >= PERIOD {
            self.finished_before = if elapsed < PERIOD * 2 { self.finished_now } else { 0 };
            self.finished_now = 0;
            self.period_began = now;
        }
    }

    /// Slow handlers do not grow the buffer, because a fetch takes little time compared with them.
    pub(super) fn count_finished(&mut self, took: Duration, now: Instant) {
        self.advance(now);
        self.finished_now += usize::from(took < SLOW_HANDLER);
        self.pace_nanos =
            (self.pace_nanos * 15 + took.min(QUICK_HANDLER * 16).as_nanos() as u64) / 16;
    }

    pub(super) fn handlers_are_quick(&self) -> bool {
        u128::from(self.pace_nanos) < QUICK_HANDLER.as_nanos()
    }

    /// Resets the average, because a handler that now blocks its thread would never update it.
    pub(super) fn doubt_quickness(&mut self) {
        self.pace_nanos = QUICK_HANDLER.as_nanos() as u64 * 2;
    }

    pub(super) fn weigh(&mut self, messages: usize, bytes: usize) {
        let each = (bytes / messages).max(1);
        self.most = (MAX_BUFFER_BYTES / each).min(MAX_BUFFER);
        self.largest_fetch = FETCH_BYTES.div_ceil(each);
    }
}
