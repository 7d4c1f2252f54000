use futures_util::future::Either;

use crate::attempt::{Context, Step};
use crate::failure::Failure;

/// Waits until the endpoint's concurrency lets another handler run. An attempt does not count
/// against that limit while it takes its claim, so more attempts may get here than can run.
pub(crate) struct TakePermit<S> {
    pub(super) next: S,
}

impl<S: Step> Step for TakePermit<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
        let site = ctx.site();
        if !site.permits.queues() {
            return Either::Left(self.next.run(ctx));
        }
        Either::Right(Box::pin(async move {
            let _permit = site.permits.take(&site.shutdown).await?;
            self.next.run(ctx).await
        }))
    }
}
