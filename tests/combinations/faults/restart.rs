use std::sync::Arc;

use busway::async_trait;

use super::Fault;
use crate::case::{BUSY, Case, Ticks};
use crate::dice::Dice;
use crate::stage::Cluster;

/// A worker is stopped in good order, and started again.
#[derive(Debug)]
pub(crate) struct Restart {
    pub(crate) at: Ticks,
    pub(crate) worker: u32,
}

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    for _ in 0..dice.pick(&[0, 0, 0, 0, 1, 3]) {
        case.faults.push(Arc::new(Restart { at: dice.within(0..BUSY), worker: dice.within(0..3) }));
    }
}

#[async_trait]
impl Fault for Restart {
    async fn strike(&self, cluster: &Cluster) {
        cluster.stage.until(self.at).await;
        cluster.worker(self.worker).stop().await;
    }

    fn is_gentle(&self) -> bool {
        true
    }
}
