use super::Feature;
use crate::case::Ticks;
use crate::dice::Dice;

/// The handlers of commands and events take a `Batch`, unless they are a saga's.
#[derive(Debug)]
pub(crate) struct Batched {
    pub(crate) size: usize,
    pub(crate) window: Ticks,
    /// Whether one bad message makes the handler fail the whole batch.
    pub(crate) fails_whole: bool,
}

impl Feature for Batched {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(3).then(|| Self {
            size: dice.pick(&[2, 4, 16]),
            window: dice.pick(&[1, 5]),
            fails_whole: dice.one_in(2),
        })
    }
}
