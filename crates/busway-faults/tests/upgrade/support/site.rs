use anyhow::Result;
use busway_faults::Broker;
use tokio::runtime::Runtime;

use super::{Kind, Settings};
use crate::sandbox::Sandbox;

/// A broker and a store that one scenario has to itself.
pub(crate) struct Site {
    broker: Sandbox,
    store: Option<Sandbox>,
    has_transactions: bool,
}

pub(crate) fn play(
    broker: Broker,
    store: Option<Broker>,
    scenario: impl AsyncFn(&Site) -> Result<()>,
) -> Result<()> {
    let site = Site {
        broker: Sandbox::on_shared(broker)?,
        store: store.map(Sandbox::on_shared).transpose()?,
        has_transactions: store.unwrap_or(broker) == Broker::Pgmq,
    };
    Runtime::new()?.block_on(Box::pin(scenario(&site)))
}

impl Site {
    pub(crate) fn settings(&self) -> Settings {
        let (url, store) = (self.broker.url(), self.store.as_ref().map(Sandbox::url));
        Settings { url, store, packing: false, is_outgoing: false }
    }

    /// Whether its store can run an endpoint of this kind.
    pub(crate) fn runs(&self, kind: Kind) -> bool {
        self.has_transactions || !matches!(kind, Kind::Transactional | Kind::Saga)
    }

    /// An endpoint's name for each of the kinds that it can run.
    pub(crate) fn endpoints(&self, prefix: &str, kinds: &[Kind]) -> Vec<(String, Kind)> {
        let kinds = kinds.iter().filter(|&&kind| self.runs(kind));
        kinds.map(|&kind| (format!("{prefix}-{kind:?}").to_lowercase(), kind)).collect()
    }
}
