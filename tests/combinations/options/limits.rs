use std::sync::Arc;

use busway::handler::Configured;
use busway::{CircuitBreaker, Handler, Rate};

use super::Feature;
use crate::case::Ticks;
use crate::checks::{Run, Verdict, ensure};
use crate::dice::Dice;
use crate::stage::Process;
use crate::stage::record::{Call, Source};
use crate::workload::Kind;
use crate::workload::handlers::{Handlers, Setting};
use crate::workload::messages::Carrier;

/// Fairness among three tenants, and limits for even and for odd jobs.
#[derive(Debug)]
pub(crate) struct Limits {
    pub(crate) is_fair: bool,
    pub(crate) has_concurrency: bool,
    pub(crate) has_rate: bool,
}

const AT_ONCE: usize = 2;
const STARTS: u32 = 4;
const PERIOD: Ticks = 3;

struct Applied<'a>(&'a Limits, &'a Process);

impl Setting for Applied<'_> {
    fn apply<M: Carrier>(&self, mut handler: Configured<M>) -> Configured<M> {
        let Self(limits, process) = self;
        if limits.is_fair {
            handler = handler.fair_by(|it| it.job() % 3);
        }
        if limits.has_concurrency {
            handler = handler.concurrency_by(|it| it.job() % 2, AT_ONCE);
        }
        if limits.has_rate {
            handler =
                handler.rate_by(|it| it.job() % 2, Rate::new(STARTS, process.stage.time(PERIOD)));
        }
        // This circuit never opens, but it counts each failure and success.
        handler.breaker_by(|it| it.job() % 2, CircuitBreaker::new(1000, process.stage.time(PERIOD)))
    }
}

impl Feature for Limits {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(3).then(|| Self {
            is_fair: dice.one_in(2),
            has_concurrency: dice.one_in(2),
            has_rate: dice.one_in(2),
        })
    }

    fn handlers(&self, handlers: Handlers, process: &Arc<Process>) -> Handlers {
        handlers.each(&Applied(self, process))
    }

    /// No more commands with one key run at once than the limit allows.
    fn check(&self, run: &Run<'_>) -> Verdict {
        let is_limited =
            |it: &super::Options| it.get::<Self>().is_some_and(|it| it.has_concurrency);
        if !run.case.deployments.iter().all(is_limited) || !run.record.cuts.is_empty() {
            return Ok(());
        }
        let counts = |call: &&Call| {
            call.source == Source::Handler && run.case.job(call.task.job).kind == Kind::Command
        };
        let calls = Vec::from_iter(run.record.calls.iter().filter(counts));
        for call in &calls {
            let beside = calls.iter().filter(|other| {
                other.task.job % 2 == call.task.job % 2
                    && (other.began..other.ended.unwrap_or_default()).contains(&call.began)
            });
            ensure!(beside.count() <= AT_ONCE, "{} passed the limit on concurrency", call.task);
        }
        Ok(())
    }
}
