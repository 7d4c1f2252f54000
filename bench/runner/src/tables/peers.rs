//! Busway against its peers and the bare clients.

use harness::Drive::{Bulk, Drain, Latency, Send};
use harness::Transport::{Amqp, Memory, Nats, Pgmq, Redis, Sqlite};
use harness::figure::{LATENCY, TIME};

use super::{BUSWAY, IDEAL, K, rate, sleep};
use crate::scenario::Role::{self, Ideal, Raw, Reference, TunedPeer, UntunedPeer};
use crate::scenario::{Comparison, Entrant, Scenario};

const RUSTSTREAM: Entrant = Entrant::new("ruststream", "ruststream", UntunedPeer);
const RUSTSTREAM_TUNED: Entrant = tuned("ruststream-tuned", "ruststream");
const APALIS: Entrant = Entrant::new("apalis", "apalis", UntunedPeer);
const APALIS_TUNED: Entrant = tuned("apalis-tuned", "apalis");
const GRAPHILE: Entrant = Entrant::new("graphile", "graphile", UntunedPeer);
const GRAPHILE_TUNED: Entrant = tuned("graphile-tuned", "graphile");
const HONKER: Entrant = Entrant::new("honker", "honker", Raw);
const RAW: Entrant = Entrant::new("raw", "raw", Raw);
const RAW_PACKED: Entrant = Entrant::new("raw-packed", "raw", Reference).variant("packed");

const UNTUNED: &[Role] = &[UntunedPeer];
const ANY_PEER: &[Role] = &[UntunedPeer, TunedPeer];

const fn tuned(name: &'static str, program: &'static str) -> Entrant {
    Entrant::new(name, program, TunedPeer).variant("tuned")
}

#[rustfmt::skip]
pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("send", Send, "64 tasks, each awaiting single sends")
            .run(BUSWAY,           [1000 * K,  150 * K,  25 * K,  35 * K,   60 * K,   40 * K])
            .run(RUSTSTREAM,       [1000 * K,  150 * K,  25 * K,       0,   60 * K,        0])
            .run(RUSTSTREAM_TUNED, [       0,  150 * K,       0,       0])
            .run(APALIS,           [       0,        0,       0,   4 * K,        0,     1500])
            .run(GRAPHILE,         [       0,        0,       0,    1200])
            .run(GRAPHILE_TUNED,   [       0,        0,       0,    1200])
            .run(RAW,              [       0,  150 * K,  25 * K,  35 * K,   60 * K,        0])
            .run(RAW_PACKED,       [       0,  300 * K,       0,       0])
            .run(HONKER,           [       0,        0,       0,       0,        0,   40 * K])
            .compare(rate(ANY_PEER).on(&[Nats]).target(1.0))
            .compare(rate(&[Raw]).on(&[Nats]).target(0.85))
            .compare(rate(ANY_PEER).on(&[Sqlite]).target(2.0))
            .compare(rate(&[Raw]).on(&[Sqlite]).target(1.0))
            .compare(rate(UNTUNED).on(&[Memory]).target(1.0))
            .compare(rate(&[Raw]).on(&[Redis, Amqp]).target(0.95))
            .compare(rate(ANY_PEER).on(&[Pgmq]).target(6.0)),

        Scenario::new("bulk", Bulk, "one call that sends everything")
            .run(BUSWAY,           [1000 * K,  300 * K,  35 * K,  80 * K])
            .run(RUSTSTREAM,       [1000 * K,  150 * K,  35 * K,       0])
            .run(RUSTSTREAM_TUNED, [       0,  150 * K,       0,       0])
            .run(APALIS,           [       0,        0,       0,  80 * K])
            .run(GRAPHILE_TUNED,   [       0,        0,       0,  40 * K])
            .run(RAW,              [       0,  400 * K,  35 * K,  80 * K])
            .run(RAW_PACKED,       [       0, 1500 * K, 400 * K,       0])
            .compare(rate(ANY_PEER))
            .compare(rate(&[Raw])),

        // Untuned, graphile_worker takes 64 waiting jobs at each poll, a second apart.
        Scenario::new("drain", Drain, "a waiting backlog, until the broker holds nothing unsettled")
            .run(BUSWAY,           [1000 * K,  250 * K,  60 * K,  60 * K,   60 * K,   60 * K])
            .run(RUSTSTREAM,       [1000 * K,   80 * K,  50 * K,       0,   60 * K,        0])
            .run(RUSTSTREAM_TUNED, [1000 * K,  150 * K,  50 * K,       0])
            .run(APALIS,           [       0,        0,   5 * K,    2500,        0,    2 * K])
            .run(APALIS_TUNED,     [       0,        0,  60 * K,       0,        0,   20 * K])
            .run(GRAPHILE,         [       0,        0,       0,     128])
            .run(GRAPHILE_TUNED,   [       0,        0,       0,  60 * K])
            .run(RAW,              [       0,  300 * K,  60 * K,  60 * K,   60 * K,        0])
            .run(RAW_PACKED,       [       0, 1500 * K, 800 * K,       0])
            .run(HONKER,           [       0,        0,       0,       0,        0,   60 * K])
            .compare(rate(ANY_PEER).on(&[Nats]).target(1.0))
            .compare(rate(&[Raw]).on(&[Nats]).target(0.85))
            .compare(rate(ANY_PEER).on(&[Sqlite]).target(2.0))
            .compare(rate(&[Raw]).on(&[Sqlite]).target(1.0))
            .compare(rate(UNTUNED).on(&[Memory]).target(1.0))
            .compare(rate(UNTUNED).on(&[Redis]).target(2.0))
            .compare(rate(UNTUNED).on(&[Amqp]).target(1.7))
            .compare(rate(UNTUNED).on(&[Pgmq]).target(15.0))
            .compare(rate(ANY_PEER).on(&[Redis]).target(1.1))
            .compare(rate(ANY_PEER).on(&[Amqp, Pgmq]).target(1.3))
            .compare(rate(&[Raw]).on(&[Redis, Amqp, Pgmq])),

        Scenario::new("latency", Latency, "an idle worker, and single messages 10 ms apart")
            .run(BUSWAY,           [40, 40, 40, 40])
            .run(RUSTSTREAM,       [40, 40, 40,  0])
            .run(RUSTSTREAM_TUNED, [ 0, 40,  0,  0])
            .run(APALIS,           [ 0,  0,  0, 40])
            .run(GRAPHILE,         [ 0,  0,  0, 40])
            .run(GRAPHILE_TUNED,   [ 0,  0,  0, 40])
            .compare(Comparison::of(LATENCY, ANY_PEER).target(1.1)),

        Scenario::new("backlog", Drain, "450 waiting messages, a 14 ms handler, concurrency 20")
            .handler(sleep(14))
            .concurrency(20)
            .run(BUSWAY,           [450, 450, 450, 450])
            .run(RUSTSTREAM,       [450, 450, 450,   0])
            .run(APALIS,           [  0,   0, 450, 450])
            .run(IDEAL,            [450, 450, 450, 450])
            .compare(Comparison::of(TIME, &[Ideal]).target(1.1)),

        Scenario::new("tx", Drain, "a transaction for each message, with a mark and a row")
            .run(BUSWAY.variant("tx"), [0, 0, 0, 3 * K])
            .run(RAW.variant("tx"), [0, 0, 0, 3 * K])
            .compare(rate(&[Raw]).target(0.9)),

        Scenario::new("tx-batch", Drain, "a transaction for each 64 messages")
            .run(BUSWAY.variant("tx-batch"), [0, 0, 0, 40 * K])
            .run(RAW.variant("tx-batch"), [0, 0, 0, 40 * K])
            .compare(rate(&[Raw]).target(0.9)),
    ]
}
