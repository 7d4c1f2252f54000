//! A paused clock moves only once every task is waiting, so a sleep lets all of them run first.

use std::time::Duration;

use busway::{Bus, Clock};
use tokio::time::{sleep, timeout};

use super::Recorder;

/// The resolution of tokio's timers.
pub(super) const TICK: Duration = Duration::from_millis(1);

/// How long messages may wait with nothing happening. It is longer than any sensible rung.
const PATIENCE: Duration = Duration::from_hours(90 * 24);

/// Tokio panics if its clock is paused twice.
pub(super) fn pause_clock() {
    if !Clock::tokio_is_paused() {
        tokio::time::pause();
    }
}

pub(super) async fn wait(bus: &Bus, endpoints: &[String], recorder: &Recorder) {
    let mut silence = TICK;
    loop {
        sleep(TICK).await;
        let pause = match (busy_endpoint(bus, endpoints, recorder).await, recorder.held_for()) {
            (None, Duration::ZERO) => return,
            (None, held_for) => held_for,
            (Some(name), _) if silence > PATIENCE => {
                panic!("`{name}` has messages that nothing has taken for months: is it paused?")
            }
            (Some(_), _) => silence,
        };
        silence = match timeout(pause, recorder.next_step()).await {
            Ok(()) => TICK,
            Err(_) => silence * 2,
        };
    }
}

async fn busy_endpoint<'a>(
    bus: &Bus,
    endpoints: &'a [String],
    recorder: &Recorder,
) -> Option<&'a str> {
    for name in endpoints {
        let depth = bus.admin().depth(name).await.unwrap_or_else(|error| panic!("{error}"));
        let retries = depth.delayed.unwrap_or(0).saturating_sub(recorder.sent_for_later(name));
        if depth.ready + depth.in_flight.unwrap_or(0) + retries > 0 {
            return Some(name);
        }
    }
    None
}
