//! The commands of one pipeline that store some envelopes in their queues.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use busway_core::envelope::header;
use busway_core::transport::{BrokerError, Due, Outgoing};
use redis::{Cmd, ToRedisArgs};

use crate::queue::{Calls, DueArg, Names, Queue, entry, script};
use crate::server::{Lane, Server};

const DELAY: &str = script!("", "../queue/hold.lua", "delay.lua");
const TOGETHER: &str = script!("", "../queue/append.lua", "../queue/hold.lua", "together.lua");
const TOGETHER_WHEN_FULL: &str =
    script!("allow-oom", "../queue/append.lua", "../queue/hold.lua", "together.lua");

/// An envelope for one queue. An event has a copy for each subscriber.
#[derive(Clone, Copy)]
pub(super) struct Placement<'a> {
    pub(super) queue: &'a str,
    /// The envelope's place in its batch.
    pub(super) place: usize,
    pub(super) outgoing: &'a Outgoing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenFull {
    Refuse,
    Store,
}

/// Gives a result for each copy, in order.
pub(super) async fn store(
    server: &Arc<Server>,
    copies: &[Placement<'_>],
    when_full: WhenFull,
) -> Vec<Result<(), BrokerError>> {
    let mut by_queue = BTreeMap::<_, Vec<_>>::new();
    for (index, copy) in copies.iter().enumerate() {
        by_queue.entry(copy.queue).or_default().push((index, copy.outgoing));
    }
    let mut plan = Plan {
        commands: Vec::with_capacity(copies.len()),
        command_of: vec![0; copies.len()],
        names: Names::default(),
    };
    for (name, share) in by_queue {
        let queue = Queue::new(server, name);
        match when_full {
            WhenFull::Store => plan.add_together(TOGETHER_WHEN_FULL, &queue, &share),
            // In a pipeline, a command could succeed after a failed one and break the order.
            WhenFull::Refuse if repeats_a_key(&share) => {
                plan.add_together(TOGETHER, &queue, &share)
            }
            WhenFull::Refuse => plan.add_apart(&queue, &share),
        }
    }
    let replies = server.run(Lane::Send, plan.commands).await;
    let result = |command: usize| replies[command].as_ref().map(drop).map_err(Clone::clone);
    plan.command_of.into_iter().map(result).collect()
}

/// The copies for one queue, each with its index among all.
type Share<'a> = [(usize, &'a Outgoing)];

fn repeats_a_key(share: &Share<'_>) -> bool {
    let mut seen = HashSet::new();
    let mut keys =
        share.iter().filter_map(|(_, it)| it.envelope.headers.get(header::PARTITION_KEY));
    keys.any(|key| !seen.insert(key))
}

struct Plan {
    commands: Vec<Cmd>,
    /// For each copy, the index of the command that stores it.
    command_of: Vec<usize>,
    names: Names,
}

impl Plan {
    /// An XADD for each message that is due, and scripts for the rest.
    fn add_apart(&mut self, queue: &Queue, share: &Share<'_>) {
        for (index, outgoing) in share.iter().filter(|(_, it)| it.due == Due::Now) {
            self.command_of[*index] = self.commands.len();
            self.commands.push(entry::xadd(&queue.stream, &outgoing.envelope));
        }
        let mut calls = Calls::new(DELAY);
        for (index, outgoing) in share.iter().filter(|(_, it)| it.due != Due::Now) {
            let payload = entry::pack(entry::fields_of(&outgoing.envelope));
            let call = calls.with_room(queue, payload.len());
            call.arg(&self.names.next()[..]).arg(DueArg(outgoing.due)).arg(payload);
            self.command_of[*index] = self.commands.len() + calls.latest();
        }
        self.commands.extend(calls.finish());
    }

    /// One script, which stores all of them or none.
    fn add_together(&mut self, script: &str, queue: &Queue, share: &Share<'_>) {
        let mut messages = Vec::with_capacity(share.len());
        for (index, Outgoing { due, envelope, .. }) in share {
            let delay = match due {
                Due::Now => Vec::new(),
                _ => (&self.names.next()[..], DueArg(*due)).to_redis_args().concat(),
            };
            messages.push((delay, entry::pack(entry::fields_of(envelope))));
            self.command_of[*index] = self.commands.len();
        }
        let has_delays = messages.iter().any(|(delay, _)| !delay.is_empty());
        let mut call = if has_delays { queue.eval(script) } else { queue.eval_on_stream(script) };
        call.arg(entry::pack(messages.iter().map(|(delay, payload)| (&delay[..], &payload[..]))));
        self.commands.push(call);
    }
}
