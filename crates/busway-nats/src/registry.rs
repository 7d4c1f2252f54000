//! The one document in which a bus keeps its identity, queues, subscriptions and pauses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use busway_core::transport::BrokerError;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::{self, code, unless};
use crate::connection::Request;
use crate::names::Stream;
use crate::server::Server;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Registry {
    pub(crate) identity: Option<String>,
    /// Each queue, with the events that it subscribes to.
    pub(crate) queues: BTreeMap<String, BTreeSet<String>>,
    pub(crate) paused: BTreeSet<String>,
    /// Where the workers' store is.
    pub(crate) store: Option<String>,
    /// What a newer Busway has added, which an older one must write back.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Registry {
    pub(crate) fn subscribers(&self, event: &str) -> impl Iterator<Item = &str> {
        self.queues.iter().filter(move |(_, events)| events.contains(event)).map(|it| &**it.0)
    }
}

/// One version of the registry.
pub(crate) struct Snapshot {
    pub(crate) registry: Registry,
    sequence: u64,
    /// When its stream was created, since the sequences of a rebuilt stream start again.
    created: Value,
}

impl Server {
    /// Asks the stream's leader every time, so that no change which has returned is missed. The
    /// document itself travels only when it has changed.
    pub(crate) async fn read_registry(&self) -> Result<Arc<Snapshot>, BrokerError> {
        let info = self.stream_info(Stream::Registry).await?;
        let (last, created) = (api::number(&info["state"]["last_seq"]), info["created"].clone());
        let known = self.registry.lock().clone();
        if let Some(known) = known.filter(|it| it.sequence == last && it.created == created) {
            return Ok(known);
        }
        let subject = self.names.subjects(Stream::Registry);
        let snapshot = match self.first_from(Stream::Registry, &subject, last.max(1)).await? {
            Some(stored) => {
                let registry = serde_json::from_slice(&stored.envelope.body).map_err(|error| {
                    BrokerError::unavailable(format_args!("cannot read `{subject}`: {error}"))
                })?;
                Snapshot { registry, sequence: stored.sequence, created }
            }
            None if api::number(&info["state"]["messages"]) == 0 => {
                Snapshot { registry: Registry::default(), sequence: last, created }
            }
            None => return Err(BrokerError::unavailable(format_args!("cannot read `{subject}`"))),
        };
        Ok(Arc::clone(self.registry.lock().insert(Arc::new(snapshot))))
    }

    /// Applies `change` to the latest version, and again whenever another process wrote first.
    pub(crate) async fn change_registry(
        &self,
        change: impl Fn(&mut Registry),
    ) -> Result<Registry, BrokerError> {
        let subject = self.names.subjects(Stream::Registry);
        loop {
            let before = self.read_registry().await?;
            let mut after = before.registry.clone();
            change(&mut after);
            if after == before.registry {
                return Ok(after);
            }
            let body = serde_json::to_vec(&after).map_err(BrokerError::refused)?;
            let mut request = Request::new(&subject, body);
            request.headers.insert("Nats-Expected-Last-Sequence", before.sequence.to_string());
            let written = api::read(self.connection.ask(request).await, &subject);
            if unless(code::WRONG_LAST_SEQUENCE, written)?.is_some() {
                return Ok(after);
            }
        }
    }
}
