use std::sync::Arc;

use busway::Endpoint;

use super::Feature;
use crate::dice::Dice;
use crate::stage::Process;

/// Its promise is checked in `checks::repeats`, since keys, order and transactions share it.
#[derive(Debug)]
pub(crate) struct Idempotent;

impl Feature for Idempotent {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(3).then_some(Self)
    }

    fn endpoint(&self, endpoint: Endpoint, _: &Arc<Process>) -> Endpoint {
        endpoint.idempotent()
    }
}
