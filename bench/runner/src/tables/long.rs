//! Busway with a great many messages in the broker. Putting them there takes up to a minute a run.

use harness::Drive::{Drain, Latency};
use harness::Transport::{Amqp, Pgmq, Redis};
use harness::figure::{LATENCY, MEMORY};

use super::{BUSWAY, K, plain};
use crate::scenario::{Comparison, Role, Scenario};

#[rustfmt::skip]
pub fn scenarios() -> Vec<Scenario> {
    let crowded = BUSWAY.variant("million-delayed");
    // In memory the backlog is itself part of the process.
    let small = Comparison::of(MEMORY, &[]).on(&[Redis, Amqp, Pgmq]).target(50.0);
    vec![
        Scenario::new("drain-crowded", Drain, "a million delayed messages are waiting")
            .run(crowded, [1000 * K, 250 * K, 60 * K, 60 * K])
            .compare(plain("drain").target(0.9)),
        Scenario::new("latency-crowded", Latency, "a million delayed messages are waiting").prepared()
            .run(crowded, [40; 4])
            .compare(Comparison::of(LATENCY, &[Role::Busway]).within("latency").target(1.1)),

        Scenario::new("drain-100k", Drain, "a backlog of 100,000")
            .run(BUSWAY, [100 * K; 4])
            .compare(small),
        Scenario::new("drain-1m", Drain, "a backlog of a million")
            .run(BUSWAY, [1000 * K; 4])
            .compare(plain("drain-100k").target(0.9))
            .compare(Comparison::of(MEMORY, &[Role::Busway]).within("drain-100k").on(small.transports).target(1.1))
            .compare(small),
    ]
}
