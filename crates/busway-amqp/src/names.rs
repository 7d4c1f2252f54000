//! What Busway calls things in a virtual host. Endpoints' names have no dot, so none can clash.

use uuid::Uuid;

/// RabbitMQ's own exchange, which routes to the queue that the routing key names.
pub(crate) const DEFAULT_EXCHANGE: &str = "";
/// The exchange that copies an event to its subscribers.
pub(crate) const EVENTS: &str = "busway.events";
/// The exchange that takes every message whose delay is over.
pub(crate) const DUE: &str = "busway.due";
/// The exchange that takes due commands to their queues.
pub(crate) const COMMANDS: &str = "busway.commands";
/// The exchange and the queue for due commands whose own queue is gone.
pub(crate) const PARKED: &str = "busway.parked";
/// The queue that keeps nothing.
pub(crate) const DISCARD: &str = "busway.discard";
/// The delayed-message plugin's exchange.
pub(crate) const PLUGIN: &str = "busway.delayed";
/// The queue whose one message lists queues and subscriptions.
pub(crate) const REGISTRY: &str = "busway.registry";
/// The queue that gains a message whenever an endpoint is paused or resumed.
pub(crate) const PAUSES: &str = "busway.pauses";

pub(crate) fn inbox(address: Uuid) -> String {
    format!("busway.replies.{address}")
}

pub(crate) fn lock(queue: &str) -> String {
    format!("busway.lock.{queue}")
}

pub(crate) fn dead_letters(queue: &str) -> String {
    format!("busway.dead.{queue}")
}
