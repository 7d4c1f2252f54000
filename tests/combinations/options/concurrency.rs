use std::sync::Arc;

use busway::Endpoint;

use super::Feature;
use crate::dice::Dice;
use crate::stage::Process;

#[derive(Debug)]
pub(crate) struct Concurrency(pub(crate) usize);

impl Feature for Concurrency {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(2).then(|| Self(dice.pick(&[1, 2, 4])))
    }

    fn endpoint(&self, endpoint: Endpoint, _: &Arc<Process>) -> Endpoint {
        endpoint.concurrency(self.0)
    }
}
