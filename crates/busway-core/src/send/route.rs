use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};

use parking_lot::RwLock;

use crate::message::{Clash, Derived, Kind};
use crate::transport::{Destination, QueueName};

/// Which endpoint each command goes to.
#[derive(Default)]
pub(crate) struct Routes {
    configured: BTreeMap<&'static str, String>,
    configured_types: BTreeMap<TypeId, String>,
    /// Where a command goes if no endpoint is known for it.
    pub(crate) fallback: Option<String>,
    started: RwLock<Started>,
}

/// The endpoints that this bus has started. They stay after a worker stops, since its queue does.
#[derive(Default)]
struct Started {
    endpoints: BTreeSet<String>,
    by_command: BTreeMap<&'static str, BTreeSet<String>>,
    by_type: BTreeMap<TypeId, BTreeSet<String>>,
}

impl Routes {
    pub(crate) fn configure(&mut self, command: &'static str, id: TypeId, endpoint: String) {
        self.configured.insert(command, endpoint.clone());
        self.configured_types.insert(id, endpoint);
    }

    /// Every endpoint that the bus's settings name.
    pub(crate) fn configured_endpoints(&self) -> impl Iterator<Item = &String> {
        self.configured_types.values().chain(&self.fallback)
    }

    pub(crate) fn note_handler(&self, command: &'static str, id: TypeId, endpoint: &str) {
        let mut started = self.started.write();
        started.by_command.entry(command).or_default().insert(endpoint.to_owned());
        started.by_type.entry(id).or_default().insert(endpoint.to_owned());
    }

    pub(crate) fn note_started(&self, endpoint: &str) {
        self.started.write().endpoints.insert(endpoint.to_owned());
    }

    /// Whether this bus has started the endpoint of a command, or any endpoint for an event.
    pub(crate) fn has_started(&self, destination: &Destination) -> bool {
        let endpoints = &self.started.read().endpoints;
        destination.queue().map_or(!endpoints.is_empty(), |endpoint| endpoints.contains(endpoint))
    }

    pub(crate) fn endpoint_for(
        &self,
        command: &str,
        named_by_type: Option<&'static str>,
    ) -> Result<QueueName, String> {
        if let Some(endpoint) = self.configured.get(command) {
            return Ok(endpoint.as_str().into());
        }
        if let Some(endpoint) = named_by_type {
            return Ok(endpoint.into());
        }
        let problem = match self.started.read().by_command.get(command) {
            Some(only) if only.len() == 1 => {
                return Ok(only.first().map_or("", String::as_str).into());
            }
            Some(several) => format!("the endpoints {several:?} all handle it"),
            None => match &self.fallback {
                Some(endpoint) => return Ok(endpoint.as_str().into()),
                None => "no endpoint is known for it".to_owned(),
            },
        };
        Err(format!(
            "{problem}. Name one with `#[message(to = \"..\")]` on the type, `.to(\"..\")` on the \
             send, or `.route::<Command>(\"..\")` on the bus"
        ))
    }

    /// Routes a message whose wire name another type shares. That is allowed only for a command,
    /// and only to an endpoint that none of the other types is known to go to.
    pub(crate) fn despite(&self, clash: &Clash, to: Option<&str>) -> Result<Destination, String> {
        let own = self.endpoints_of(clash.own);
        let endpoint = match (clash.own.kind, to, &own[..]) {
            (Kind::Command { .. }, Some(endpoint), _) => endpoint,
            (Kind::Command { .. }, None, [only]) => only,
            _ => return Err(clash.with(clash.others[0])),
        };
        let goes_there = |other| self.endpoints_of(other).iter().any(|known| known == endpoint);
        match clash.others.iter().find(|other| goes_there(other)) {
            Some(other) => Err(clash.with(other)),
            None => Ok(Destination::Queue(endpoint.into())),
        }
    }

    /// As [`endpoint_for`](Self::endpoint_for), by the type and not by its wire name.
    fn endpoints_of(&self, command: &Derived) -> Vec<String> {
        let (Kind::Command { to }, id) = (command.kind, (command.type_id)()) else { return vec![] };
        let named = self.configured_types.get(&id).cloned().or(to.map(str::to_owned));
        let started = || self.started.read().by_type.get(&id).cloned().map(Vec::from_iter);
        (named.map(|endpoint| vec![endpoint]).or_else(started))
            .unwrap_or_else(|| Vec::from_iter(self.fallback.clone()))
    }
}
