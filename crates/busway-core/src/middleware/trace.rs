use std::cell::Cell;

use metrics::{Counter, Gauge, Histogram, IntoF64, counter, gauge, histogram};
use tokio::time::Instant;
use tracing::Instrument;

use crate::attempt::{Context, Site, Step};
use crate::observer::{Ending, Report};
use crate::retry::Verdict;
use crate::telemetry;

/// Runs an attempt in a span, and logs, counts and reports how it ended.
pub(crate) struct Trace<S> {
    /// Unset if no recorder was installed when the worker started.
    meters: Option<Meters>,
    next: S,
}

struct Meters {
    endings: [Counter; Ending::WORDS.len()],
    running: Gauge,
    duration: Histogram,
}

impl<S> Trace<S> {
    pub(super) fn new(site: &Site, next: S) -> Self {
        let labels = [
            ("endpoint", site.endpoint.clone()),
            ("type", site.message_type.to_owned()),
            ("handler", site.handler.clone()),
        ];
        let endings = Ending::WORDS.map(|word| {
            let labels = [&labels[..], &[("outcome", word.to_owned())]].concat();
            counter!("busway_attempts_total", &labels)
        });
        let running = gauge!("busway_attempts_running", &labels);
        let duration = histogram!("busway_attempt_duration_seconds", &labels);
        Self {
            meters: is_recorded(&running).then_some(Meters { endings, running, duration }),
            next,
        }
    }
}

impl<S: Step<Verdict>> Step<Verdict> for Trace<S> {
    async fn run(&self, ctx: &Context) -> Verdict {
        let (sender, envelope) = (&ctx.site().sender, ctx.envelope());
        let span = telemetry::process_span(
            sender.gateway.capabilities.system,
            ctx.endpoint(),
            ctx.handler(),
            envelope,
        );
        let running = self.meters.as_ref().map(Running::begin);
        let verdict = self.next.run(ctx).instrument(span.clone()).await;
        drop(running);

        let ending = verdict.ending(ctx);
        if let Some(meters) = &self.meters {
            meters.endings[ending.index()].increment(1);
        }
        if ending != Ending::Handled {
            if let Verdict::Failed(failed) = &verdict {
                telemetry::record_failure(&span, failed.0.reason.as_str());
            }
            span.in_scope(|| log(&verdict, ending));
        }
        sender.observe(Report {
            endpoint: ctx.endpoint(),
            handler: Some(ctx.handler()),
            envelope,
            ending,
        });
        verdict
    }
}

fn log(verdict: &Verdict, ending: Ending<'_>) {
    let error = match (verdict, ending) {
        (Verdict::Failed(failed), _) => Some(failed.0.loggable_text()),
        (_, Ending::Dead { error, .. }) => Some(error),
        _ => None,
    };
    match ending {
        Ending::Handled => {}
        Ending::Skipped => tracing::info!("skipped: the message is no longer wanted"),
        Ending::Duplicate => tracing::debug!("skipped: the message has been handled before"),
        Ending::Postponed { .. } => tracing::debug!(error, "postponed"),
        Ending::Retried { after, .. } => tracing::warn!(error, wait = ?after, "the attempt failed"),
        Ending::Dead { reason, .. } => {
            tracing::error!(%reason, error, "the message is dead-lettered")
        }
    }
}

/// Whether a recorder is installed. Timing adds a tenth to a quick attempt, so it is skipped if
/// not. `metrics` has no way to ask, but converts a value only when there is a recorder.
fn is_recorded(running: &Gauge) -> bool {
    struct Probe<'a>(&'a Cell<bool>);
    impl IntoF64 for Probe<'_> {
        fn into_f64(self) -> f64 {
            self.0.set(true);
            0.0
        }
    }
    let converted = Cell::new(false);
    running.increment(Probe(&converted));
    converted.get()
}

/// Counts an attempt as running until it ends or is cancelled.
struct Running<'a>(&'a Meters, Instant);

impl<'a> Running<'a> {
    fn begin(meters: &'a Meters) -> Self {
        meters.running.increment(1);
        Self(meters, Instant::now())
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.decrement(1);
        self.0.duration.record(self.1.elapsed());
    }
}
