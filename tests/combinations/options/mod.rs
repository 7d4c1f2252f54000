//! What the endpoint under test may be given. Each file draws one option, applies it, and checks
//! whatever it promises beyond the twelve guarantees.

mod batch;
mod breaker;
mod concurrency;
mod idempotent;
mod layers;
mod limits;
mod on_exhausted;
mod ordered;
mod outer_layer;
mod packing;
mod saga;
mod saga_timeouts;
mod tracked;
mod transaction;

use std::any::Any;
use std::fmt::{self, Debug};
use std::sync::Arc;

use busway::{BusBuilder, Endpoint, async_trait};

use crate::checks::{Run, Verdict};
use crate::dice::Dice;
use crate::stage::{Cluster, Process};
use crate::workload::handlers::Handlers;

pub(crate) use batch::Batched;
pub(crate) use breaker::Breaker;
pub(crate) use concurrency::Concurrency;
pub(crate) use idempotent::Idempotent;
pub(crate) use layers::{Layer, Layers};
pub(crate) use limits::Limits;
pub(crate) use on_exhausted::OnExhausted;
pub(crate) use ordered::Ordered;
pub(crate) use packing::Packing;
pub(crate) use saga::{Late, Sagas};
use saga_timeouts::SagaTimeouts;
pub(crate) use tracked::Tracked;
pub(crate) use transaction::Transactional;

type Draw = fn(&mut Dice) -> Option<Arc<dyn Feature>>;

/// Every option, under the name that its dice are seeded with.
const ALL: &[(&str, Draw)] = &[
    ("batch", draw::<Batched>),
    ("breaker", draw::<Breaker>),
    ("concurrency", draw::<Concurrency>),
    ("idempotent", draw::<Idempotent>),
    ("layers", draw::<Layers>),
    ("limits", draw::<Limits>),
    ("on_exhausted", draw::<OnExhausted>),
    ("ordered", draw::<Ordered>),
    ("outer layer", draw::<outer_layer::OuterLayer>),
    ("packing", draw::<Packing>),
    ("saga", draw::<Sagas>),
    ("saga timeouts", draw::<SagaTimeouts>),
    ("tracked", draw::<Tracked>),
    ("transaction", draw::<Transactional>),
];

#[async_trait]
pub(crate) trait Feature: Any + Debug + Send + Sync {
    /// Gives the option, with its settings, if the seed has it.
    fn draw(dice: &mut Dice) -> Option<Self>
    where
        Self: Sized;

    fn bus(&self, bus: BusBuilder) -> BusBuilder {
        bus
    }

    fn endpoint(&self, endpoint: Endpoint, _process: &Arc<Process>) -> Endpoint {
        endpoint
    }

    fn handlers(&self, handlers: Handlers, _process: &Arc<Process>) -> Handlers {
        handlers
    }

    /// Runs beside the workload, for as long as the run lasts.
    async fn accompany(&self, _cluster: &Cluster) {}

    /// A store without transactions runs the case without such an option.
    fn needs_transactions(&self) -> bool {
        false
    }

    /// The option's own promise. It is checked if any deployment has the option.
    fn check(&self, _run: &Run<'_>) -> Verdict {
        Ok(())
    }
}

fn draw<F: Feature>(dice: &mut Dice) -> Option<Arc<dyn Feature>> {
    Some(Arc::new(F::draw(dice)?))
}

/// The options of one deployment.
#[derive(Clone, Default)]
pub(crate) struct Options(pub(crate) Vec<Arc<dyn Feature>>);

impl Options {
    pub(crate) fn draw(seed: u64) -> Self {
        Self(ALL.iter().filter_map(|(name, draw)| draw(&mut Dice::new(seed, name))).collect())
    }

    /// The options of `seed`, with about half of them drawn afresh.
    pub(crate) fn redraw(seed: u64, dice: &mut Dice) -> Self {
        let options = ALL.iter().filter_map(|(name, draw)| match dice.one_in(2) {
            true => draw(dice),
            false => draw(&mut Dice::new(seed, name)),
        });
        Self(options.collect())
    }

    pub(crate) fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|option| (&**option as &dyn Any).downcast_ref())
    }

    pub(crate) fn has<T: Any>(&self) -> bool {
        self.get::<T>().is_some()
    }

    pub(crate) fn concurrency(&self) -> usize {
        self.get().map_or(64, |Concurrency(messages)| *messages)
    }
}

impl Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
