//! Packing against the peers, and the patterns against Busway's plain rate.

use harness::Drive::{Bulk, Drain, Flow, Latency, Send};
use harness::figure::P99;

use super::{BUSWAY, K, plain, rate};
use crate::scenario::{Comparison, Role, Scenario};

#[rustfmt::skip]
pub fn scenarios() -> Vec<Scenario> {
    let (packed, best_peer) = (BUSWAY.variant("packed"), rate(&[Role::UntunedPeer, Role::TunedPeer]));
    let (keyed, of_ordered) = ([100 * K, 20 * K, 15 * K, 6 * K, 15 * K, 10 * K], plain("ordered-1k").target(0.8));
    vec![
        Scenario::new("bulk-packed", Bulk, "one call that sends everything, with packing")
            .run(packed, [0, 600 * K, 300 * K, 0]).compare(best_peer.within("bulk").target(2.0)),
        Scenario::new("drain-packed", Drain, "a waiting backlog that was sent with packing")
            .run(packed, [0, 600 * K, 400 * K, 0]).compare(best_peer.within("drain").target(3.0)),

        Scenario::new("request", Flow, "64 callers, each awaiting single replies")
            .run(BUSWAY.variant("request"), [200 * K, 40 * K, 6 * K, 6 * K]).compare(plain("flow")),
        Scenario::new("batch", Drain, "a handler of batches of 64")
            .run(BUSWAY.variant("batch"), [384 * K, 128 * K, 64 * K, 64 * K]).compare(plain("drain")),
        Scenario::new("ordered-1", Drain, "an ordered endpoint with one key").needs_store()
            .run(BUSWAY.variant("ordered-1"), [50 * K, 1500, 1500, 300]).compare(plain("drain")),
        Scenario::new("ordered-100", Drain, "an ordered endpoint with 100 keys").needs_store()
            .run(BUSWAY.variant("ordered-100"), [100 * K, 20 * K, 15 * K, 6 * K]).compare(plain("drain")),
        Scenario::new("ordered-100k", Drain, "an ordered endpoint with 100,000 keys").needs_store()
            .run(BUSWAY.variant("ordered-100k"), [100 * K; 4]).compare(plain("drain")),
        Scenario::new("ordered-1k", Drain, "an ordered endpoint with 1,000 keys").needs_store()
            .run(BUSWAY.variant("ordered-1k"), keyed),

        Scenario::new("limited-rate", Drain, "a rate that never binds, on 1,000 keys").needs_store()
            .run(BUSWAY.variant("limited-rate"), keyed).compare(of_ordered),
        Scenario::new("limited-at-once", Drain, "a concurrency limit that never binds, on 1,000 keys").needs_store()
            .run(BUSWAY.variant("limited-at-once"), keyed).compare(of_ordered),
        Scenario::new("limited-all", Drain, "fairness and all three limits, never binding, on 1,000 keys").needs_store()
            .run(BUSWAY.variant("limited-all"), keyed).compare(of_ordered),
        Scenario::new("quiet-tenant", Latency, "a quiet tenant behind 100,000 messages that take 100 ms each").needs_store()
            .run(BUSWAY.variant("quiet-tenant"), [200; 6]).compare(Comparison::of(P99, &[]).target(150.0)),

        Scenario::new("tracked", Send, "64 tasks, each awaiting single tracked sends").needs_store()
            .run(BUSWAY.variant("tracked"), [200 * K, 100 * K, 30 * K, 30 * K, 30 * K, 20 * K]).compare(plain("send").target(0.5)),
        Scenario::new("history-send", Send, "64 tasks, each awaiting single sends, with history").needs_store()
            .run(BUSWAY.variant("history"), [400 * K, 200 * K, 30 * K, 60 * K, 60 * K, 20 * K]).compare(plain("send").target(0.6)),
        Scenario::new("history-drain", Drain, "a waiting backlog, with history").needs_store()
            .run(BUSWAY.variant("history"), [400 * K, 200 * K, 60 * K, 60 * K, 60 * K, 20 * K]).compare(plain("drain").target(0.6)),
    ]
}
