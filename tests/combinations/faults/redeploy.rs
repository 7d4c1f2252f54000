use std::sync::Arc;

use busway::async_trait;

use super::Fault;
use crate::case::{BUSY, Case, Ticks};
use crate::dice::Dice;
use crate::options::Options;
use crate::stage::Cluster;

/// The workers are replaced by ones with the case's last options.
#[derive(Debug)]
pub(crate) struct Redeploy {
    pub(crate) at: Ticks,
    /// Whether they go one at a time, so that old and new ones share the endpoint for a while.
    pub(crate) rolling: bool,
}

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    if dice.one_in(3) {
        case.faults.push(Arc::new(Redeploy { at: dice.within(0..BUSY), rolling: dice.one_in(2) }));
        case.deployments.push(Options::redraw(case.seed, dice));
    }
}

#[async_trait]
impl Fault for Redeploy {
    async fn strike(&self, cluster: &Cluster) {
        let stage = &cluster.stage;
        stage.until(self.at).await;
        let mut deployment = cluster.deployment.write().await;
        *deployment = stage.case.deployments.len() - 1;
        // No worker starts while the lock is held.
        let _all_at_once = (!self.rolling).then_some(deployment);
        for worker in 0..stage.case.workers {
            cluster.worker(worker).stop().await;
            stage.sleep(if self.rolling { 15 } else { 0 }).await;
        }
    }

    fn is_gentle(&self) -> bool {
        true
    }
}
