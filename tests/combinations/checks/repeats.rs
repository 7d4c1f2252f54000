use super::{Run, Verdict, ensure};
use crate::stage::record::{Call, Source};
use crate::stage::{Moment, Step};
use busway_test::tap::StoreCall;

/// Once a handler has completed a message under a claim or in a transaction, it is not given that
/// message again, nor another with its idempotency key.
pub(super) fn a_marked_message_is_skipped(run: &Run<'_>) -> Verdict {
    let marked =
        || run.record.calls.iter().filter(|call| call.is_marked && call.source == Source::Handler);
    // A mark that the store would not take is given up.
    let lost_a_mark = |call: &Call| {
        let moment = Moment::Before(Step::Store(StoreCall::Mark));
        run.record.cuts.iter().any(|cut| cut.process == call.process && cut.moment == moment)
    };
    for first in marked().filter(|call| !lost_a_mark(call)) {
        let Some(done) = run.upheld_at(first) else { continue };
        let again = marked().find(|call| call.began > done && run.repeats(first.task, call.task));
        ensure!(again.is_none(), "{} was completed, and then came {again:?}", first.task);
    }
    Ok(())
}
