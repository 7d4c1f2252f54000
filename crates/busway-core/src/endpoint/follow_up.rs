//! What the store is told of a message's end before the broker is: a job's status, and a fan-in's
//! count. If the store cannot be told, the message has to be delivered again.

use std::sync::Arc;

use crate::attempt::Context;
use crate::envelope::{Envelope, header};
use crate::fan_in::Tally;
use crate::jobs::Tracker;
use crate::store::BrokerError;
use crate::transport::Successor;

pub(super) struct FollowUp {
    pub(super) jobs: Arc<Tracker>,
    pub(super) children: Tally,
}

impl FollowUp {
    pub(super) fn concerns(message: &Envelope) -> bool {
        message.headers.iter().any(|(name, _)| name == header::TRACKED || name == header::FAN_IN)
    }

    pub(super) async fn on_success(&self, ctx: &Context) -> Result<(), BrokerError> {
        let _aside = ctx.site().permits.after_handler();
        self.jobs.note_success(ctx).await?;
        self.children.note(ctx.envelope(), false).await
    }

    pub(super) async fn on_failure(
        &self,
        message: &Envelope,
        successors: &[Successor],
    ) -> Result<(), BrokerError> {
        // Only commands are followed up, and each has one handler.
        let [successor] = successors else { return Ok(()) };
        self.jobs.note_failure(message, successor).await?;
        match successor {
            Successor::Dead { .. } => self.children.note(message, true).await,
            Successor::Retry { .. } => Ok(()),
        }
    }
}
