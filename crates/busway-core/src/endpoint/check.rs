//! Everything that can be known to be wrong with endpoints before they start.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::Endpoint;
use crate::attempt::Needs;
use crate::error::Error;
use crate::gateway::Gateway;
use crate::handler::Registration;
use crate::message::{Clash, Kind, shared_name};
use crate::retry::RetryPolicy;
use crate::saga::Late;
use crate::send::{Routes, Sender, names};
use crate::transport::Capabilities;

const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_hours(24);

/// Each problem, with its fix.
pub(crate) fn problems(endpoints: &[Endpoint], sender: &Sender) -> Vec<String> {
    let gateway = &sender.gateway;
    let mut problems = Vec::new();
    if endpoints.is_empty() {
        problems.push("there is no endpoint to start".to_owned());
    }
    let mut seen = HashSet::new();
    for endpoint in endpoints {
        let mut check = Check { endpoint, gateway, problems: endpoint.problems.clone() };
        check.that(seen.insert(&endpoint.name), "it is given twice: give one all the handlers");
        check.settings();
        check.handlers();
        check.recurring(|command, to| {
            let routed = sender.routes.endpoint_for(command, to).is_ok();
            routed || endpoints.iter().any(|endpoint| endpoint.handles(command))
        });
        problems.extend(names::check_endpoint(&endpoint.name).err());
        let name = &endpoint.name;
        problems
            .extend(check.problems.iter().map(|problem| format!("endpoint `{name}`: {problem}")));
    }
    problems.extend(shared_wire_names(endpoints, &sender.routes));
    problems
}

struct Check<'a> {
    endpoint: &'a Endpoint,
    gateway: &'a Gateway,
    problems: Vec<String>,
}

impl Check<'_> {
    fn that(&mut self, holds: bool, problem: impl ToString) {
        if !holds {
            self.problems.push(problem.to_string());
        }
    }

    fn has_store(&mut self, feature: &'static str) {
        self.problems.extend(self.gateway.store(feature).err().map(|error| error.to_string()));
    }

    fn settings(&mut self) {
        let endpoint = self.endpoint;
        let in_range = (1..=1_000_000).contains(&endpoint.slots());
        self.that(in_range, "`.concurrency(..)` must be from 1 to 1,000,000");
        self.that(endpoint.fetch_batch != Some(0), "`.fetch_batch(..)` must be at least 1");
        self.that(endpoint.poll != Some(Duration::ZERO), "`.poll(..)` must be longer than zero");
        self.that(!endpoint.keep_marks.is_zero(), "`.keep_marks(..)` must be longer than zero");
        let in_range = (SHORTEST_LEASE..=LONGEST_LEASE).contains(&endpoint.lease);
        self.that(in_range, "`.lease(..)` must be from 100 ms to 24 hours");
        self.retries("it", Some(&endpoint.retry), Some(endpoint.timeout));
        self.that(
            endpoint.slots() >= endpoint.largest_batch(),
            "a batch is larger than `.concurrency(..)`, which counts messages: raise that",
        );
        self.that(
            endpoint.breaker.is_none_or(|breaker| breaker.is_valid()),
            "a circuit breaker needs at least one failure, and a pause from 1 ms to 24 hours",
        );
        if endpoint.ordered {
            self.has_store("`.ordered()`");
            let Capabilities { system, exclusive_reader, .. } = self.gateway.capabilities;
            self.that(
                exclusive_reader,
                format_args!("{system} cannot give a queue one reader, which `.ordered()` needs"),
            );
        }
        if endpoint.has_limits() {
            self.has_store("fairness or a limit by key");
        }
        if endpoint.idempotent {
            self.has_store("`.idempotent()`");
        }
    }

    fn retries(&mut self, whose: &str, retry: Option<&RetryPolicy>, timeout: Option<Duration>) {
        self.that(
            timeout != Some(Duration::ZERO),
            format_args!("{whose} has a `.timeout(..)` of zero: make it longer"),
        );
        let longest = self.gateway.capabilities.max_delay;
        self.that(
            retry.is_none_or(|retry| retry.known_waits().iter().all(|wait| *wait <= longest)),
            format_args!(
                "{whose} has a ladder that waits longer than this broker's limit of {} days: use `.capped_at(..)`",
                longest.as_secs() / 86_400
            ),
        );
    }

    fn handlers(&mut self) {
        let endpoint = self.endpoint;
        let has_work =
            endpoint.handlers.len() + endpoint.recurring.len() + endpoint.unsubscribe.len();
        self.that(has_work > 0, "it has no handler: add one with `.handle(..)`");
        let mut earlier = HashMap::new();
        for handler in &endpoint.handlers {
            self.handler(handler);
            let (message, is_event) = (handler.message_name, handler.kind == Kind::Event);
            self.that(
                !handler.wire_names.iter().any(|name| endpoint.unsubscribe.contains(name)),
                format_args!("it both handles and unsubscribes from `{message}`: remove one"),
            );
            let names = if is_event { handler.names().map(Some).collect() } else { vec![None] };
            for name in names {
                let Some(other) = earlier.insert((handler.message_type.0, name), handler) else {
                    continue;
                };
                self.problems.push(match name {
                    Some(name) => format!(
                        "{other:?} and {handler:?} both handle `{message}` under the name \
                         {name:?}: give the newer one its own with `.named(\"..\")`"
                    ),
                    None => format!(
                        "{other:?} and {handler:?} both handle the command `{message}`: keep one, \
                         or make it an event"
                    ),
                });
            }
        }
    }

    fn handler(&mut self, handler: &Registration) {
        let what = format!("name of {handler:?}");
        self.problems
            .extend(handler.names().filter_map(|name| names::check_key(&what, name).err()));
        self.problems
            .extend(handler.problems.iter().map(|problem| format!("{handler:?} {problem}")));
        self.retries(&format!("{handler:?}"), handler.retry.as_ref(), handler.timeout);
        for &(state, name) in &handler.needs.states {
            self.that(
                self.endpoint.states.has(state),
                format_args!("{handler:?} takes `State<{name}>`: add `.state(..)` with a `{name}`"),
            );
        }
        self.transaction(handler);
        if let Some(reaction) = &handler.reaction {
            self.handler(reaction);
            self.that(reaction.reaction.is_none(), "an `on_exhausted` handler cannot have its own");
            self.that(reaction.rules.is_empty(), "an `on_exhausted` handler cannot have limits");
        }
    }

    fn transaction(&mut self, handler: &Registration) {
        let Needs { connections, sagas, .. } = &handler.needs;
        let connection = self.gateway.transactions().map(|of_store| of_store.connection);
        if connections.iter().any(|wanted| Some(*wanted) != connection) {
            self.problems.push(format!("{handler:?}: {}", Error::NeedsTransactions("`Tx`")));
        } else if !sagas.is_empty() && connection.is_none() {
            self.problems.push(format!("{handler:?}: {}", Error::NeedsTransactions("a saga")));
        }
        let problem = match (&sagas[..], handler.saga_keys) {
            ([], 0) if matches!(handler.late, Late::DeadLetter) => return,
            ([], 0) => "is told what to do with a saga's late messages, and takes no `Saga<..>`",
            ([_], 1) if matches!(handler.late, Late::Restart) && !handler.starts_saga => {
                "has `.restart_late()`, and only a handler that starts its saga can restart it"
            }
            ([name], 1) => {
                return self.problems.extend(names::check_key("name of a saga", name).err());
            }
            ([], _) => "is told how to find a saga, and takes none: add a `Saga<..>` argument",
            ([_], 0) => "takes a saga: add `.starts_saga(|m| key)` or `.continues_saga(|m| key)`",
            _ => "has more than one saga, or more than one key for it: keep one",
        };
        self.problems.push(format!("{handler:?} {problem}"));
    }

    fn recurring(&mut self, has_route: impl Fn(&str, Option<&'static str>) -> bool) {
        let mut seen = HashSet::new();
        for recurring in &self.endpoint.recurring {
            let name = &recurring.name;
            self.that(
                seen.insert(name),
                format_args!("two schedules are named {name:?}: rename one"),
            );
            let key = recurring.key(&self.endpoint.name);
            self.problems.extend(names::check_key("name of a schedule", &key).err());
            if let Kind::Command { to } = recurring.draft.kind {
                let command = recurring.message_name();
                let fix = "handle it here, or add `#[message(to = \"..\")]`";
                self.that(
                    has_route(command, to),
                    format_args!("the schedule {name:?} sends `{command}` to no endpoint: {fix}"),
                );
            }
            let problem = recurring.schedule.problem();
            self.problems.extend(problem.map(|problem| format!("the schedule {name:?} {problem}")));
        }
        if !seen.is_empty() {
            self.has_store("`.recurring(..)`");
        }
    }
}

/// The handlers that could be given a message of another type, with one problem for each name.
fn shared_wire_names(endpoints: &[Endpoint], routes: &Routes) -> Vec<String> {
    let mut problems = BTreeMap::new();
    for endpoint in endpoints {
        let mut first_types = HashMap::new();
        for handler in &endpoint.handlers {
            let (id, name) = handler.message_type;
            for &wire_name in &handler.wire_names {
                let (first_id, first_name) = *first_types.entry(wire_name).or_insert((id, name));
                if first_id != id {
                    problems.insert(wire_name, shared_name(first_name, name, wire_name));
                }
            }
            if let Some(Err(problem)) =
                Clash::of(id).map(|clash| routes.despite(clash, Some(&endpoint.name)))
            {
                problems.entry(handler.message_name).or_insert(problem);
            }
        }
    }
    problems.into_values().collect()
}
