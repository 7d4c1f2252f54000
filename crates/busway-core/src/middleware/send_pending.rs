use std::time::Duration;

use tokio::time::Instant;

use crate::attempt::{Context, Site, Step};
use crate::backend::deadline::Backoff;
use crate::consumer::Activity;
use crate::envelope::DeadReason;
use crate::failure::{Advice, Failure};
use crate::gateway::Parcel;
use crate::send::CloseOnDrop;
use crate::transport::BrokerErrorKind;

/// Sends what the handler sent, if it succeeded.
pub(crate) struct SendPending<S> {
    /// How long to keep trying a broker that is down, rather than run the handler again.
    pub(crate) patience: Duration,
    /// Whether this sends for a batch, whose messages keep their slots until it is done.
    pub(crate) for_batch: bool,
    pub(crate) next: S,
}

impl<S: Step> Step for SendPending<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        let open = CloseOnDrop(ctx.pending());
        self.next.run(ctx).await?;
        let parcels = open.close();
        if parcels.is_empty() || ctx.skipped().is_some() {
            return Ok(());
        }
        let _aside = (!self.for_batch).then(|| ctx.site().permits.after_handler());
        // The handler of a message may read the records, and that of a direct one may cancel those
        // that are scheduled.
        let (records, parcels): (_, Vec<_>) =
            parcels.into_iter().partition(|parcel| matches!(parcel, Parcel::Record(_)));
        let (waiting, direct) =
            parcels.into_iter().partition(|parcel| matches!(parcel, Parcel::Waiting(_)));
        Box::pin(async {
            send(ctx.site(), records, self.patience).await?;
            send(ctx.site(), waiting, self.patience).await?;
            send(ctx.site(), direct, self.patience).await
        })
        .await
    }
}

async fn send(site: &Site, mut parcels: Vec<Parcel>, patience: Duration) -> Result<(), Failure> {
    if parcels.is_empty() {
        return Ok(());
    }
    let (give_up, mut backoff) = (Instant::now() + patience, Backoff::new());
    while let Err(undelivered) = site.sender.gateway.dispatch_all(parcels.clone()).await {
        let text = format!("what the handler sent could not be stored: {}", undelivered.cause);
        if undelivered.cause.kind() == BrokerErrorKind::Refused {
            return Err(Failure::new(DeadReason::Permanent, Advice::GiveUp, text));
        }
        site.status.report(Activity::Send, Some(&undelivered.cause));
        if Instant::now() >= give_up {
            return Err(Failure::new(DeadReason::Failed, Advice::Climb, text));
        }
        parcels = undelivered.positions.iter().map(|&position| parcels[position].clone()).collect();
        backoff.pause().await;
    }
    site.status.report(Activity::Send, None);
    Ok(())
}
