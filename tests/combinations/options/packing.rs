use busway::BusBuilder;

use super::Feature;
use crate::dice::Dice;

/// The workers pack what they send, and so does the sender if the first deployment does.
#[derive(Debug)]
pub(crate) struct Packing;

impl Feature for Packing {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(3).then_some(Self)
    }

    fn bus(&self, bus: BusBuilder) -> BusBuilder {
        bus.packing()
    }
}
