use crate::attempt::{Context, Step};
use crate::envelope::{DeadReason, header};
use crate::failure::{Advice, Failure};
use crate::transaction::is_marked_done;

/// Gives up on a message that is past its expiry time.
pub(crate) struct Expiry<S> {
    pub(super) expires: bool,
    pub(super) next: S,
}

impl<S: Step> Step for Expiry<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        if self.expires
            && let Some(expiry) = ctx.envelope().time(header::EXPIRY_TIME)
            && let Ok(late) = ctx.clock().now().duration_since(expiry)
        {
            if ctx.site().transactional && Box::pin(is_marked_done(ctx)).await? {
                return Ok(());
            }
            let text = format!("the message expired {late:.0?} before this attempt");
            return Err(Failure::new(DeadReason::Expired, Advice::GiveUp, text));
        }
        self.next.run(ctx).await
    }
}
