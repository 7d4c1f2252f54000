use std::sync::Arc;

use busway::Handler;

use super::Redeploy;
use crate::case::Case;
use crate::dice::Dice;
use crate::options::Feature;
use crate::stage::Process;
use crate::workload::handlers::Handlers;

/// The event's first handler has a new name, and gives its former one.
#[derive(Debug)]
pub(crate) struct Renamed;

/// An old worker knows no new name, so the rename comes only with a redeploy of all at once.
pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    if case.fault::<Redeploy>().is_some_and(|redeploy| !redeploy.rolling) {
        case.deployments[1].0.extend(Renamed::draw(dice).map(|it| Arc::new(it) as _));
    }
}

impl Feature for Renamed {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(2).then_some(Self)
    }

    fn handlers(&self, handlers: Handlers, _: &Arc<Process>) -> Handlers {
        Handlers { first: handlers.first.named("renamed").formerly("first"), ..handlers }
    }
}
