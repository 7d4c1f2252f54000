//! A batch as one pipeline: an XADD for each message that is due, and scripts for the rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use busway_core::transport::{Accepted, BrokerError, Destination, Due, Outgoing};
use redis::Cmd;

use super::registry::Registry;
use crate::queue::{Calls, DueArg, Names, Queue, entry, script};
use crate::server::{Lane, Server};

const DELAY: &str = script!("", "../queue/hold.lua", "delay.lua");

pub(super) async fn send(
    server: &Arc<Server>,
    batch: &[Outgoing],
) -> Vec<Result<Accepted, BrokerError>> {
    let events = batch.iter().filter(|outgoing| outgoing.destination == Destination::Subscribers);
    let subscribers = Registry(server).subscribers(events.map(event_name).collect()).await;

    let mut results = vec![Ok(Accepted::NoSubscriber); batch.len()];
    let mut plan = Plan::new(server, batch.len());
    for (place, outgoing) in batch.iter().enumerate() {
        match &outgoing.destination {
            Destination::Queue(name) => plan.add(name, place, outgoing),
            Destination::Subscribers => match &subscribers[event_name(outgoing)] {
                Ok(names) => names.iter().for_each(|name| plan.add(name, place, outgoing)),
                // Whatever became of the look-up, the event itself has not been sent.
                Err(error) => results[place] = Err(BrokerError::unavailable(error)),
            },
        }
    }

    let (commands, copies) = plan.finish();
    let replies = server.run(Lane::Send, commands).await;
    for Placement { place, command } in copies {
        results[place] = match (&results[place], &replies[command]) {
            (Ok(_), Ok(_)) => Ok(Accepted::Stored),
            (Ok(Accepted::NoSubscriber), Err(error)) => Err(error.clone()),
            (Err(earlier), Err(error)) if earlier.kind() == error.kind() => continue,
            (Err(error), _) | (_, Err(error)) => Err(BrokerError::unknown(error)),
        };
    }
    results
}

fn event_name(outgoing: &Outgoing) -> &str {
    outgoing.envelope.message_type().unwrap_or_default()
}

/// Which command stores one copy of the envelope at `place` in the batch.
struct Placement {
    place: usize,
    command: usize,
}

struct Plan<'a> {
    server: &'a Arc<Server>,
    targets: BTreeMap<&'a str, Target>,
    commands: Vec<Cmd>,
    copies: Vec<Placement>,
    names: Names,
}

/// A queue, with the delayed messages that are bound for it.
struct Target {
    queue: Queue,
    calls: Calls,
    copies: Vec<Placement>,
}

impl<'a> Plan<'a> {
    fn new(server: &'a Arc<Server>, size: usize) -> Self {
        let (commands, copies) = (Vec::with_capacity(size), Vec::with_capacity(size));
        Self { server, targets: BTreeMap::new(), commands, copies, names: Names::default() }
    }

    fn add(&mut self, name: &'a str, place: usize, Outgoing { due, envelope, .. }: &Outgoing) {
        let Target { queue, calls, copies } = self.targets.entry(name).or_insert_with(|| Target {
            queue: Queue::new(self.server, name),
            calls: Calls::new(DELAY),
            copies: Vec::new(),
        });
        if *due == Due::Now {
            self.copies.push(Placement { place, command: self.commands.len() });
            self.commands.push(entry::xadd(&queue.stream, envelope));
        } else {
            let payload = entry::pack(entry::fields_of(envelope));
            let call = calls.with_room(queue, payload.len());
            call.arg(&self.names.next()[..]).arg(DueArg(*due)).arg(payload);
            copies.push(Placement { place, command: calls.latest() });
        }
    }

    fn finish(mut self) -> (Vec<Cmd>, Vec<Placement>) {
        for Target { calls, copies, .. } in self.targets.into_values() {
            let first = self.commands.len();
            self.commands.extend(calls.finish());
            let placed =
                copies.into_iter().map(|it| Placement { command: first + it.command, ..it });
            self.copies.extend(placed);
        }
        (self.commands, self.copies)
    }
}
