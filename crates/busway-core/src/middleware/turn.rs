use futures_util::future::Either;

use super::Step;
use crate::failure::Failure;
use crate::handler::Context;

/// Has an attempt that stood aside for its claim wait until a handler may run.
pub(crate) struct Turn<S> {
    pub(super) next: S,
}

impl<S: Step> Step for Turn<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
        let site = ctx.site();
        if !site.turns.queues() {
            return Either::Left(self.next.run(ctx));
        }
        Either::Right(Box::pin(async move {
            let _permit = site.turns.take(&site.shutdown).await?;
            self.next.run(ctx).await
        }))
    }
}
