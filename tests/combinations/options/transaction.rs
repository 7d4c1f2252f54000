use super::Feature;
use crate::dice::Dice;

/// The handlers take the store's transaction, and each call writes a row in it.
#[derive(Debug)]
pub(crate) struct Transactional;

impl Feature for Transactional {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(3).then_some(Self)
    }

    fn needs_transactions(&self) -> bool {
        true
    }
}
