use std::sync::Arc;

use busway::async_trait;

use super::Fault;
use crate::case::{BUSY, Case, Ticks};
use crate::dice::Dice;
use crate::stage::Cluster;
use crate::workload::messages::SUBJECT;

/// An operator replays the dead letters, though nothing has been mended.
#[derive(Debug)]
pub(crate) struct Replay(Ticks);

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    if dice.one_in(8) {
        case.faults.push(Arc::new(Replay(dice.within(BUSY / 2..BUSY * 2))));
    }
}

#[async_trait]
impl Fault for Replay {
    async fn strike(&self, cluster: &Cluster) {
        cluster.stage.until(self.0).await;
        let replayed = cluster.admin.dead_letters(SUBJECT).replay().await;
        let replayed = replayed.expect("no fault reaches the operator");
        cluster.stage.record().tell(format_args!("{replayed} dead letters are replayed"));
    }
}
