use std::collections::{BTreeMap, BTreeSet};

use parking_lot::RwLock;

use crate::transport::QueueName;

/// Which endpoint each command goes to.
pub(crate) struct Routes {
    configured: BTreeMap<&'static str, String>,
    /// Where a command goes if no endpoint is known for it.
    fallback: Option<String>,
    /// The endpoints of this bus that handle each command. They stay after a worker stops, since
    /// its queue does.
    started: RwLock<BTreeMap<&'static str, BTreeSet<String>>>,
}

impl Routes {
    pub(crate) fn new(
        configured: BTreeMap<&'static str, String>,
        fallback: Option<String>,
    ) -> Self {
        Self { configured, fallback, started: RwLock::default() }
    }

    pub(crate) fn note_handler(&self, command: &'static str, endpoint: &str) {
        self.started.write().entry(command).or_default().insert(endpoint.to_owned());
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
        let problem = match self.started.read().get(command) {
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
}
