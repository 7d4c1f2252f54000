//! How many unacknowledged messages to ask the broker for.
//!
//! A consumer's prefetch is fixed, and replacing the consumer stops deliveries for a few round
//! trips, so small changes of the window are passed over.

/// From this window size up, handlers are so quick that acks in transit use much of the prefetch.
const LARGE_WINDOW: usize = 256;

/// The prefetch count for a window. Zero means that there should be no consumer.
pub(super) fn for_window(window: usize) -> u16 {
    if window < LARGE_WINDOW {
        return window as u16;
    }
    let rounded = window.min(u16::MAX.into()).next_power_of_two();
    u16::try_from(rounded + rounded / 2).unwrap_or(u16::MAX)
}

pub(super) fn is_large(prefetch: u16) -> bool {
    usize::from(prefetch) >= LARGE_WINDOW
}

pub(super) fn is_too_small(prefetch: u16, wanted: u16) -> bool {
    wanted > prefetch.saturating_add(prefetch / 8)
}

pub(super) fn is_too_large(prefetch: u16, wanted: u16) -> bool {
    prefetch > wanted.saturating_add(wanted / 2)
}
