use std::ops::Range;
use std::sync::Arc;

use busway::async_trait;
use busway::transport::{Destination, Outgoing};

use super::{Fault, spell};
use crate::case::{Case, Ticks};
use crate::dice::Dice;
use crate::stage::{Cluster, Process};
use crate::workload::messages::{SINK, SUBJECT};

/// The broker turns away what is sent to one queue.
#[derive(Debug)]
pub(crate) struct FullQueue {
    pub(crate) queue: &'static str,
    pub(crate) during: Range<Ticks>,
    /// Whether it takes a message now and then, as a full queue does while it is being read.
    pub(crate) drains: bool,
}

pub(super) fn draw(dice: &mut Dice, case: &mut Case) {
    if dice.one_in(3) {
        let queue = dice.pick(&[SUBJECT, SUBJECT, SINK]);
        case.faults.push(Arc::new(FullQueue {
            queue,
            during: spell(dice),
            drains: !dice.one_in(3),
        }));
    }
}

#[async_trait]
impl Fault for FullQueue {
    async fn strike(&self, cluster: &Cluster) {
        cluster.stage.until(self.during.end).await;
    }

    fn copies(&self, process: &Process, message: &Outgoing) -> usize {
        let queue = match &message.destination {
            Destination::Queue(queue) | Destination::Inbox(queue) => &**queue,
            Destination::Subscribers => SUBJECT,
        };
        let is_full = queue == self.queue && process.stage.is_within(&self.during);
        usize::from(!is_full || (self.drains && process.stage.dice().one_in(2)))
    }
}
