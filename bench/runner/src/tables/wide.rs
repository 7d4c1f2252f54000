//! Busway alone, against its own plain rate or against the handlers with no broker.

use harness::Drive::{Drain, Flow, Send};
use harness::Handler::Compute;
use harness::Transport::{Amqp, Memory, Pgmq, Redis};

use super::{BUSWAY, IDEAL, K, ms, plain, rate, sleep};
use crate::scenario::{Role, Scenario};

#[rustfmt::skip]
pub fn scenarios() -> Vec<Scenario> {
    let ideal = rate(&[Role::Ideal]);
    vec![
        Scenario::new("flow", Flow, "a bulk send to a running worker, until all is settled")
            .run(BUSWAY, [500 * K, 120 * K, 25 * K, 30 * K]),

        Scenario::new("send-20b", Send, "bodies of 20 B").body(20)
            .run(BUSWAY, [1000 * K, 150 * K, 25 * K, 35 * K]).compare(plain("send")),
        Scenario::new("send-20kb", Send, "bodies of 20 KB").body(20_000)
            .run(BUSWAY, [20 * K, 10 * K, 3 * K, 2 * K]).compare(plain("send")),
        Scenario::new("send-1mb", Send, "bodies of 1 MB").body(1_000_000)
            .run(BUSWAY, [384, 192, 64, 64]).compare(plain("send")),
        Scenario::new("drain-20b", Drain, "bodies of 20 B").body(20)
            .run(BUSWAY, [1000 * K, 250 * K, 60 * K, 60 * K]).compare(plain("drain")),
        Scenario::new("drain-20kb", Drain, "bodies of 20 KB").body(20_000)
            .run(BUSWAY, [20 * K, 10 * K, 5 * K, 4 * K]).compare(plain("drain")),
        Scenario::new("drain-1mb", Drain, "bodies of 1 MB").body(1_000_000)
            .run(BUSWAY, [400, 250, 150, 100]).compare(plain("drain")),

        Scenario::new("one-sender", Send, "one task awaiting single sends").senders(1)
            .run(BUSWAY, [200 * K, 6 * K, 500, 700]).compare(plain("send")),

        Scenario::new("handler-1ms", Drain, "a handler that sleeps 1 ms").handler(sleep(1))
            .run(BUSWAY, [16 * K; 4]).run(IDEAL, [16 * K; 4]).compare(ideal),
        Scenario::new("handler-100ms", Drain, "a handler that sleeps 100 ms").handler(sleep(100))
            .run(BUSWAY, [512; 4]).run(IDEAL, [512; 4]).compare(ideal),
        Scenario::new("handler-cpu", Drain, "a handler that computes").handler(Compute(50_000))
            .run(BUSWAY, [2 * K; 4]).run(IDEAL, [2 * K; 4]).compare(ideal),

        Scenario::new("fan-out", Flow, "an event for 10 endpoints; the rate counts each handler")
            .run(BUSWAY.variant("fan-out"), [30 * K, 8 * K, 1500, 2 * K]).compare(plain("flow")),
        Scenario::new("forward", Drain, "a handler that sends to another; the rate counts both")
            .run(BUSWAY.variant("forward"), [150 * K, 40 * K, 10 * K, 8 * K]).compare(plain("drain")),
        Scenario::new("endpoints", Flow, "50 endpoints in one process")
            .run(BUSWAY.variant("endpoints"), [500 * K, 120 * K, 25 * K, 30 * K]).compare(plain("flow")),
        Scenario::new("processes", Flow, "four worker processes of 16 handlers that sleep 100 ms")
            .handler(sleep(100))
            .run(BUSWAY.variant("processes"), [0, 640, 640, 640]).run(IDEAL, [0, 640, 640, 640]).compare(ideal),

        Scenario::new("send-far", Send, "5 ms added to each round trip").round_trip(ms(5))
            .run(BUSWAY, [0, 6 * K, 4 * K, 4 * K]).compare(plain("send")),
        Scenario::new("drain-far", Drain, "5 ms added to each round trip").round_trip(ms(5))
            .run(BUSWAY, [0, 60 * K, 30 * K, 20 * K]).compare(plain("drain")),

        Scenario::new("delayed", Flow, "every message delayed; the clock leaves the delay out").delay(ms(195))
            .run(BUSWAY.variant("delayed"), [300 * K, 80 * K, 15 * K, 25 * K])
            .compare(plain("flow").on(&[Memory, Redis, Pgmq]).target(0.5))
            .compare(plain("flow").on(&[Amqp])),
        // On RabbitMQ a delay waits in one queue for each set bit of its count of 25 ms ticks.
        Scenario::new("delayed-2-hops", Flow, "a delay that waits in two queues, not one").delay(ms(145))
            .run(BUSWAY.variant("delayed"), [0, 0, 10 * K, 0]).compare(plain("flow")),
        Scenario::new("delayed-4-hops", Flow, "a delay that waits in four queues").delay(ms(370))
            .run(BUSWAY.variant("delayed"), [0, 0, 6 * K, 0]).compare(plain("flow")),
        Scenario::new("retry", Drain, "every message fails once")
            .run(BUSWAY.variant("retry"), [200 * K, 50 * K, 8 * K, 15 * K])
            .compare(plain("drain").on(&[Memory, Redis, Pgmq]).target(0.5))
            .compare(plain("drain").on(&[Amqp])),
        Scenario::new("idempotent", Drain, "an idempotent endpoint; RabbitMQ keeps its marks in Redis").needs_store()
            .run(BUSWAY.variant("idempotent"), [250 * K, 80 * K, 30 * K, 15 * K])
            .compare(plain("drain").target(0.5)),

        Scenario::new("outbox", Flow, "ten senders, and a transaction with a row for each send").senders(10).prepared()
            .run(BUSWAY.variant("outbox"), [0, 0, 0, 3 * K]).compare(plain("flow")),
        Scenario::new("outbox-relayed", Flow, "the same through the waiting list, as for another broker").senders(10).prepared()
            .run(BUSWAY.variant("outbox-relayed"), [0, 0, 0, 3 * K]).compare(plain("flow")),
        Scenario::new("saga", Drain, "sagas of four messages each")
            .run(BUSWAY.variant("saga"), [100 * K, 0, 0, 2 * K]).compare(plain("drain")),
    ]
}
