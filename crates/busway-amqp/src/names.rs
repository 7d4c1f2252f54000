//! What Busway calls things in a virtual host. Endpoints' names have no dot, so none can clash.

use lapin::types::MAX_SHORT_STRING_LENGTH;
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
/// The exchange that tells due commands from due events, on the way to their buffers.
pub(crate) const SORT: &str = "busway.sort";
/// The exchange that takes due commands to their endpoints' buffers.
pub(crate) const COMMAND_BUFFERS: &str = "busway.buffers.commands";
/// The exchange that takes due events to the buffers of their types.
pub(crate) const EVENT_BUFFERS: &str = "busway.buffers.events";
/// The exchange that takes due events from their buffers to their subscribers.
pub(crate) const FAN_OUT: &str = "busway.fanout";
/// The queue in which every message expires at once.
pub(crate) const SINK: &str = "busway.sink";
/// The queue that earlier versions use in place of [`SINK`], and look for when they start.
pub(crate) const DISCARD: &str = "busway.discard";
/// The delayed-message plugin's exchange.
pub(crate) const PLUGIN: &str = "busway.delayed";
/// The queue whose one message lists queues and subscriptions.
pub(crate) const REGISTRY: &str = "busway.registry";
/// The queue that gains a message whenever an endpoint is paused or resumed.
pub(crate) const PAUSES: &str = "busway.pauses";

/// The exchange whose presence shows that the canary messages have been published.
pub(crate) const CANARIES: &str = "busway.canary";
pub(crate) const OLD_CANARY: &str = "busway.canary.old";
pub(crate) const FRESH_CANARY: &str = "busway.canary.fresh";
pub(crate) const FULL_CANARY: &str = "busway.canary.full";

pub(crate) fn command_buffer(queue: &str) -> String {
    format!("busway.due.{queue}")
}

pub(crate) fn event_buffer(event: &str) -> String {
    const PREFIX: &str = "busway.due.event.";
    if PREFIX.len() + event.len() <= MAX_SHORT_STRING_LENGTH {
        return format!("{PREFIX}{event}");
    }
    format!("{PREFIX}{}", Uuid::new_v5(&Uuid::NAMESPACE_OID, event.as_bytes()))
}

pub(crate) fn listener(id: Uuid) -> String {
    format!("busway.listener.{id}")
}

pub(crate) fn scratch(id: Uuid) -> String {
    format!("busway.scratch.{id}")
}

pub(crate) fn probe(queue: &str) -> String {
    format!("{queue}.probe")
}

pub(crate) fn inbox(address: &str) -> String {
    format!("busway.replies.{address}")
}

pub(crate) fn lock(queue: &str) -> String {
    format!("busway.lock.{queue}")
}

pub(crate) fn dead_letters(queue: &str) -> String {
    format!("busway.dead.{queue}")
}
