//! Every exchange, queue and binding, in an order in which they can be declared.
//!
//! RabbitMQ refuses to declare a queue again with other arguments, so none here may ever change
//! or depend on a setting.

use lapin::ExchangeKind::{Custom, Direct, Fanout, Headers};
use lapin::types::AMQPValue;

use super::part::{PLUGIN_EXCHANGE_TYPE, Part};
use crate::delay::{self, Delays, Level};
use crate::names::{
    self, COMMAND_BUFFERS, COMMANDS, DISCARD, DUE, EVENT_BUFFERS, EVENTS, FAN_OUT, PARKED, PAUSES,
    PLUGIN, REGISTRY, SINK, SORT,
};

/// RabbitMQ 4 drops a message after 20 redeliveries unless told otherwise, and 3.10 takes the
/// usual "no limit" of -1 for a limit.
const DELIVERY_LIMIT: i64 = i32::MAX as i64;

/// The parts that every version of Busway needs.
pub(super) fn shared(delays: Delays) -> Vec<Part> {
    let mut parts = vec![
        Part::exchange(EVENTS, Direct),
        Part::exchange(PARKED, Fanout),
        keeping(PARKED),
        Part::queue_binding(PARKED, PARKED, ""),
        Part::exchange(COMMANDS, Direct).with("alternate-exchange", text(PARKED)),
        Part::exchange(DUE, Headers).with("alternate-exchange", text(COMMANDS)),
        Part::exchange_binding(DUE, EVENTS).with(delay::EVENT_HEADER, true),
        quorum(DISCARD).with("x-max-length", 0_i64),
    ];
    match delays {
        Delays::Cascade => {
            let mut below = DUE;
            for level in delay::LEVELS.iter() {
                parts.extend(cascade_level(level, below));
                below = &level.name;
            }
        }
        Delays::Plugin => parts.extend([
            Part::exchange(PLUGIN, Custom(PLUGIN_EXCHANGE_TYPE.into()))
                .with("x-delayed-type", text("fanout")),
            Part::exchange_binding(PLUGIN, DUE),
        ]),
    }
    parts.push(keeping(PAUSES));
    parts.push(keeping(REGISTRY).with("x-single-active-consumer", true));
    parts
}

/// The routes from `busway.due` into the buffer queues.
///
/// A delay queue holds at most 32 messages that their target queues have refused. So a due message
/// first enters a buffer queue, which passes it on at once, and where a refusal blocks no others.
///
/// Earlier versions of Busway declare their own bindings whenever they start, so these only add to
/// them. A message that has no buffer takes the same route as in those versions.
pub(super) fn sorting() -> Vec<Part> {
    vec![
        // An event with no subscriber needs somewhere to go, or it would count as refused.
        quorum(SINK).with("x-message-ttl", 0_i64),
        Part::queue_binding(DUE, SINK, "").with(delay::EVENT_HEADER, true),
        Part::exchange(FAN_OUT, Fanout),
        Part::exchange_binding(FAN_OUT, EVENTS),
        Part::queue_binding(FAN_OUT, SINK, ""),
        Part::exchange(EVENT_BUFFERS, Direct).with("alternate-exchange", text(FAN_OUT)),
        Part::exchange(COMMAND_BUFFERS, Direct).with("alternate-exchange", text(COMMANDS)),
        Part::exchange(SORT, Headers).with("alternate-exchange", text(COMMAND_BUFFERS)),
        Part::exchange_binding(SORT, EVENT_BUFFERS).with(delay::BUFFERED_EVENT_HEADER, true),
        // These have gone to their subscribers already, and must not be taken for commands.
        Part::exchange_binding(SORT, SORT).with(delay::EVENT_HEADER, true),
        // This matches every message, so none goes on to the alternate exchange of `busway.due`.
        Part::exchange_binding(DUE, SORT),
    ]
}

pub(super) fn command_buffer(queue: &str) -> [Part; 2] {
    buffer(&names::command_buffer(queue), COMMAND_BUFFERS, queue, COMMANDS)
}

pub(super) fn event_buffer(event: &str) -> [Part; 2] {
    buffer(&names::event_buffer(event), EVENT_BUFFERS, event, FAN_OUT)
}

fn buffer(name: &str, source: &str, key: &str, onward: &str) -> [Part; 2] {
    [
        dead_lettering(quorum(name), onward).with("x-message-ttl", 0_i64),
        Part::queue_binding(source, name, key),
    ]
}

pub(super) fn canaries() -> [Part; 3] {
    [
        keeping(names::OLD_CANARY),
        keeping(names::FRESH_CANARY),
        keeping(names::FULL_CANARY).with("x-max-length", 0_i64),
    ]
}

/// A queue that its creator deletes again, or that expires if the creator dies first.
pub(super) fn scratch(name: &str) -> Part {
    keeping(name).with("x-expires", 60_000_i64)
}

pub(super) fn dead_letters(queue: &str) -> Part {
    keeping(&names::dead_letters(queue))
}

fn cascade_level(Level { name, header, millis }: &Level, below: &str) -> [Part; 4] {
    [
        Part::exchange(name, Headers).with("alternate-exchange", text(below)),
        dead_lettering(quorum(name), below).with("x-message-ttl", *millis as i64),
        Part::queue_binding(name, name, "").with(header, true),
        // Should the queue be deleted, this match still keeps its messages from the alternate
        // exchange, through which they would arrive early.
        Part::exchange_binding(name, name).with(header, true),
    ]
}

pub(super) fn endpoint<'a>(queue: &str, events: impl Iterator<Item = &'a String>) -> Vec<Part> {
    let dead = names::dead_letters(queue);
    let mut parts = vec![
        dead_letters(queue),
        // For what RabbitMQ itself removes: an expired message, or one that another client rejects.
        dead_lettering(keeping(queue), names::DEFAULT_EXCHANGE)
            .with("x-dead-letter-routing-key", text(&dead)),
        Part::queue_binding(COMMANDS, queue, queue),
    ];
    parts.extend(events.map(|event| Part::queue_binding(EVENTS, queue, event)));
    parts
}

fn quorum(name: &str) -> Part {
    Part::queue(name).with("x-queue-type", text("quorum"))
}

/// A queue that drops nothing, also under an operator's limit on its length.
fn keeping(name: &str) -> Part {
    quorum(name).with("x-delivery-limit", DELIVERY_LIMIT).with("x-overflow", text("reject-publish"))
}

fn dead_lettering(queue: Part, exchange: &str) -> Part {
    queue
        .with("x-dead-letter-exchange", text(exchange))
        .with("x-dead-letter-strategy", text("at-least-once"))
        .with("x-overflow", text("reject-publish"))
}

fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}
