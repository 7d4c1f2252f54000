use std::any::Any;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use crate::attempt::{Context, Step};
use crate::envelope::DeadReason;
use crate::failure::{Advice, Failure};

/// Turns a panic into a failed attempt.
pub(crate) struct CatchPanic<S> {
    pub(crate) next: S,
}

impl<S: Step> Step for CatchPanic<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
        let attempt = AssertUnwindSafe(self.next.run(ctx)).catch_unwind();
        attempt.map(|result| result.unwrap_or_else(|panic| Err(failure_of(&*panic))))
    }
}

pub(super) fn failure_of(panic: &(dyn Any + Send)) -> Failure {
    let text = (panic.downcast_ref::<&str>().copied())
        .or_else(|| panic.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("no message");
    Failure::new(DeadReason::Panicked, Advice::Climb, format_args!("the handler panicked: {text}"))
}
