//! Priorities. An endpoint's high and low commands each have a queue beside its own, so they work
//! on any broker and need no store.
//!
//! The first sender to use such a queue creates it, and lists it among the paused queues. That is how
//! workers hear of it, and until then they read one queue and do nothing more.

mod dead_letters;
mod lane;
mod receiver;

use crate::envelope::Priority;

pub(crate) use dead_letters::InTurn;
pub(crate) use receiver::Prioritized;

/// The queues that hold an endpoint's messages, highest priority first, given the paused ones.
pub(crate) fn queues_of(endpoint: &str, paused: &[String]) -> Vec<String> {
    let all = Priority::ALL.into_iter().map(|priority| priority.queue_of(endpoint));
    all.filter(|queue| queue == endpoint || paused.contains(queue)).collect()
}

/// Whether this is an endpoint's own queue.
pub(crate) fn is_endpoint(queue: &str) -> bool {
    Priority::of_queue(queue).0 == Priority::Normal
}
