use std::sync::Arc;

use busway::handler::{Configured, HandlerLayer};
use busway::prelude::*;
use busway::{Next, header};
use tower::layer::layer_fn;
use tower::limit::ConcurrencyLimitLayer;
use tower::{ServiceExt, service_fn};

use super::Feature;
use crate::case::TIMEOUT;
use crate::dice::Dice;
use crate::stage::Process;
use crate::stage::record::Source;
use crate::workload::Task;
use crate::workload::handlers::{Handlers, Setting};
use crate::workload::messages::{Audit, Carrier, Note};

/// Tower layers, innermost first.
#[derive(Debug)]
pub(crate) struct Layers {
    pub(crate) layers: Vec<Layer>,
    /// Whether they wrap the endpoint, or each handler.
    pub(crate) on_endpoint: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layer {
    /// It calls the handler once more after an error.
    Retries,
    /// It turns an error into success.
    Swallows,
    /// It drops a call that takes long, and reports success.
    GivesUp,
    /// It sends a note of its own, and then calls the handler.
    Sends,
    /// For every third job it sends the handler's note, and never calls the handler.
    Answers,
    /// Tower's concurrency limit.
    Limits,
}

impl Feature for Layers {
    fn draw(dice: &mut Dice) -> Option<Self> {
        use Layer::*;
        let mut layers = Vec::new();
        for _ in 0..dice.pick(&[0, 0, 0, 1, 2, 3]) {
            let layer =
                dice.pick(&[Retries, Retries, Swallows, GivesUp, Sends, Sends, Answers, Limits]);
            layers.extend((!layers.contains(&layer)).then_some(layer));
        }
        (!layers.is_empty()).then(|| Self { layers, on_endpoint: dice.one_in(2) })
    }

    fn endpoint(&self, endpoint: Endpoint, process: &Arc<Process>) -> Endpoint {
        let layers = self.layers.iter().filter(|_| self.on_endpoint);
        layers.fold(endpoint, |endpoint, layer| endpoint.layer(layer.build(process)))
    }

    fn handlers(&self, handlers: Handlers, process: &Arc<Process>) -> Handlers {
        let layers = self.layers.iter().filter(|_| !self.on_endpoint);
        layers.fold(handlers, |handlers, layer| handlers.each(&(*layer, process)))
    }
}

impl Setting for (Layer, &Arc<Process>) {
    fn apply<M: Carrier>(&self, handler: Configured<M>) -> Configured<M> {
        handler.layer(self.0.build(self.1))
    }
}

impl Layer {
    fn build(self, process: &Arc<Process>) -> impl HandlerLayer + use<> {
        let process = Arc::clone(process);
        layer_fn(move |next: Next| {
            let next = match self {
                Self::Limits => ConcurrencyLimitLayer::new(2).wrap(next),
                _ => next,
            };
            let process = Arc::clone(&process);
            service_fn(move |ctx| self.call(Arc::clone(&process), next.clone(), ctx))
        })
    }

    async fn call(self, process: Arc<Process>, next: Next, ctx: Context) -> Result<(), BoxError> {
        let stage = &process.stage;
        let inner = || next.clone().oneshot(ctx.clone());
        // An endpoint's layers also wrap `on_exhausted` and a saga's timeouts, which these leave alone.
        let job = stage.record().jobs_by_id.get(ctx.id()).copied();
        let Some(job) = job.filter(|_| ctx.headers().get(header::REACTIONS).is_none()) else {
            return inner().await;
        };
        let swallow = |result: Result<(), BoxError>| {
            if let Err(error) = result {
                let (task, mut record) = (Task::new(job, ctx.handler()), stage.record());
                let at = record.tell(format_args!("a layer of {task} swallows: {error}"));
                record.swallowed.push((at, task));
            }
            Ok(())
        };
        match self {
            Self::Retries if inner().await.is_ok() => Ok(()),
            Self::Swallows => swallow(inner().await),
            Self::GivesUp => {
                let limited = tokio::time::timeout(stage.time(TIMEOUT * 2 / 3), inner()).await;
                swallow(limited.unwrap_or_else(|_| Err("it took too long".into())))
            }
            Self::Sends => {
                let call = process.begin(job, &ctx, Source::Layer).await;
                ctx.send(Audit(Note { call: call.number, saga: Vec::new() })).await?;
                call.end(inner().await)
            }
            Self::Answers if job.is_multiple_of(3) => {
                let call = process.begin(job, &ctx, Source::Handler).await;
                stage.record().calls[call.number].is_marked = false;
                let sent = call.send_note(&ctx, Vec::new()).await;
                call.end(sent)
            }
            Self::Retries | Self::Answers | Self::Limits => inner().await,
        }
    }
}
