use std::sync::Arc;

use busway::{CircuitBreaker, Endpoint, async_trait};

use super::Feature;
use crate::case::Ticks;
use crate::dice::Dice;
use crate::stage::{Cluster, Process};
use crate::workload::messages::Ping;

#[derive(Debug)]
pub(crate) struct Breaker {
    pub(crate) failures: u32,
    pub(crate) pause: Ticks,
}

#[async_trait]
impl Feature for Breaker {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(4).then(|| Self { failures: dice.within(1..4), pause: dice.pick(&[3, 10]) })
    }

    fn endpoint(&self, endpoint: Endpoint, process: &Arc<Process>) -> Endpoint {
        endpoint.circuit_breaker(CircuitBreaker::new(self.failures, process.stage.time(self.pause)))
    }

    /// When every message fails, nothing tells bad messages from an outage, and the breaker rightly
    /// spares their ladders. So good ones keep coming for as long as any job is being tried again.
    async fn accompany(&self, cluster: &Cluster) {
        let stage = &cluster.stage;
        loop {
            stage.sleep(3).await;
            let is_retrying = {
                let mut record = stage.record();
                let since = record.now().saturating_sub(stage.time(self.pause * 2));
                let mut recent = record.reports.iter().rev().take_while(|report| report.at > since);
                recent.any(|report| !report.is_final())
            };
            if is_retrying {
                // A fault may refuse it, and then another follows.
                let _ = cluster.sender.send(Ping).await;
            }
        }
    }
}
