//! The names of the headers that Busway reads and writes.
//!
//! Names follow CloudEvents and W3C where those have one, and start with `busway-` otherwise.
//! Times are RFC 3339 in UTC.

/// The message's wire name.
pub const TYPE: &str = "type";
/// The message's id: a UUIDv7, when Busway sent it.
pub const ID: &str = "id";
/// When the message was sent.
pub const TIME: &str = "time";
/// The endpoint whose handler sent the message.
pub const SOURCE: &str = "source";
/// The id of the message that began the conversation. That first message does not carry it.
pub const CORRELATION_ID: &str = "correlationid";
/// The id of the message whose handler sent this one.
pub const CAUSATION_ID: &str = "causationid";
/// The key that groups related messages.
pub const PARTITION_KEY: &str = "partitionkey";
/// When the message stops being worth handling.
pub const EXPIRY_TIME: &str = "expirytime";
/// The key by which duplicates are recognised, in place of the id.
pub const IDEMPOTENCY_KEY: &str = "idempotencykey";

/// The address of the inbox that waits for a request's reply.
pub const REPLY_TO: &str = "replyto";
/// The W3C trace context of the span that sent the message.
pub const TRACE_PARENT: &str = "traceparent";
/// The vendors' part of the W3C trace context.
pub const TRACE_STATE: &str = "tracestate";

/// What the name of each of the following headers starts with.
pub const PREFIX: &str = "busway-";
/// How many attempts have failed.
pub const ATTEMPTS: &str = "busway-attempts";
/// The one handler that a retry or a dead letter of an event is for.
pub const HANDLER: &str = "busway-handler";
/// What went wrong in the last attempt.
pub const ERROR: &str = "busway-error";
/// The kind of failure that made a dead letter.
pub const DEAD_REASON: &str = "busway-dead-reason";
/// When a dead letter was made.
pub const DEAD_TIME: &str = "busway-dead-time";
/// How many runs of an `on_exhausted` handler have failed. Present once one is due to run.
pub const REACTIONS: &str = "busway-reactions";
/// `true` on a stored message whose crashes were not counted. It stands for two of them.
pub const SUSPECT: &str = "busway-suspect";
/// How many workers have died while they held the message, since an attempt at it last ended.
pub const CRASHES: &str = "busway-crashes";
/// `true` on a message that is in its queue only on its way to the dead-letter queue.
pub const DOOMED: &str = "busway-doomed";
/// How often the message has been dead-lettered after its `on_exhausted` handler ran.
pub const DEATHS: &str = "busway-deaths";
/// When a circuit breaker first saw the message fail or set it aside, in nanoseconds since 1970.
pub const FIRST_SETBACK: &str = "busway-first-setback";
/// How many messages the envelope holds, if it is a pack.
pub const PACK: &str = "busway-pack";
/// Tells a saga's timeout from one that has since been replaced or cancelled.
pub const SAGA_TIMEOUT: &str = "busway-saga-timeout";
/// A command's priority: `high`, `normal` or `low`.
pub const PRIORITY: &str = "busway-priority";
/// The line in the store in which a message of an endpoint with limits waits.
pub const LINE: &str = "busway-line";
/// How often a limit has held the message back since its last attempt, a blank, and the latest reason.
pub const HELD: &str = "busway-held";
/// The record that keeps other messages with its unique key from being sent while it waits.
pub const UNIQUE: &str = "busway-unique";
/// The latest time at which a debounced message falls due, however often it is replaced.
pub const DEBOUNCED_UNTIL: &str = "busway-debounced-until";
/// The name of the schedule, made at run time, whose tick the message is.
pub const SCHEDULE: &str = "busway-schedule";
/// The rule by which that schedule ticks.
pub const SCHEDULE_RULE: &str = "busway-schedule-rule";
/// `true` on a command whose status is kept in the store.
pub const TRACKED: &str = "busway-tracked";
/// The fan-in that a command is a child of: its id, the child's place, the number of children, and
/// until when their count is kept, in seconds since 1970.
pub const FAN_IN: &str = "busway-fan-in";
/// On a fan-in's callback: how many children there were, a blank, and how many of them failed.
pub const CHILDREN: &str = "busway-children";
/// The endpoint that a command in a store's waiting list is for.
pub const DESTINATION: &str = "busway-destination";

/// The headers that tell of earlier failures, which a replayed dead letter loses.
pub const CLEARED_BY_REPLAY: &[&str] = &[
    ATTEMPTS,
    ERROR,
    DEAD_REASON,
    DEAD_TIME,
    DOOMED,
    REACTIONS,
    SUSPECT,
    CRASHES,
    FIRST_SETBACK,
    HELD,
    EXPIRY_TIME,
];

/// The types of a reply, which names its request in [`CAUSATION_ID`].
pub mod reply {
    /// The body is what the handler returned.
    pub const HANDLED: &str = "busway.reply";
    /// The request was acknowledged without its handler running.
    pub const SKIPPED: &str = "busway.skipped";
    /// The request is dead-lettered, and the reply has that letter's reason and error.
    pub const FAILED: &str = "busway.failed";
}
