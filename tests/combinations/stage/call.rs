//! Records each call of a handler or a layer, and how each attempt ended.

use std::sync::Arc;

use busway::observer::{self, Ending::*};
use busway::{BoxError, Context, header};

use super::record::{Arrival, Call, Ending, Report, Source, UNSENDABLE};
use super::{Process, Table};
use crate::options::{Idempotent, Ordered, Sagas, Transactional};
use crate::workload::Task;
use crate::workload::messages::{Body, Note, SINK};

/// A call that is under way. If it is dropped, it has not succeeded.
pub(crate) struct Running {
    pub(crate) process: Arc<Process>,
    pub(crate) number: usize,
    pub(crate) task: Task,
    /// How many calls from the same source the task has had before.
    pub(crate) earlier_calls: u32,
}

impl Process {
    pub(crate) async fn begin(
        self: &Arc<Self>,
        job: u32,
        ctx: &Context,
        source: Source,
    ) -> Running {
        self.unless_dead().await;
        let (task, attempt, options) =
            (Task::new(job, ctx.handler()), ctx.attempt(), &self.options);
        let is_marked = self.stage.case.job(job).idempotency_key.is_some()
            || options.has::<Idempotent>()
            || options.has::<Ordered>()
            || options.has::<Transactional>()
            || options.has::<Sagas>();
        let deaths = ctx.headers().get(header::DEATHS).filter(|_| source == Source::Reaction);
        let mut record = self.stage.record();
        let number = record.calls.len();
        let earlier = record.calls.iter().filter(|call| (call.task, call.source) == (task, source));
        let earlier_calls = earlier.count() as u32;
        let began = record.tell(format_args!(
            "{self} begins call {number}: {source:?} of {task}, attempt {attempt}"
        ));
        record.last_progress = began;
        record.calls.push(Call {
            task,
            source,
            process: self.number,
            attempt,
            deaths: deaths.and_then(|count| count.parse().ok()).unwrap_or(0),
            began,
            ended: None,
            succeeded: false,
            is_marked,
            wrote_row: false,
            in_saga: false,
        });
        Running { process: Arc::clone(self), number, task, earlier_calls }
    }

    pub(super) fn observe(
        &self,
        observer::Report { endpoint, handler, envelope, ending, .. }: observer::Report<'_>,
    ) {
        if self.is_dead() {
            return;
        }
        let mut record = self.stage.record();
        let now = record.now();
        record.finishes.push((now, self.number));
        if endpoint == SINK {
            let note: Note =
                serde_json::from_slice(&envelope.body).expect("the sink gets only notes");
            record.last_progress = record
                .tell(format_args!("the sink gets the note of call {}: {ending:?}", note.call));
            let id = envelope.id().unwrap_or_default().to_owned();
            if matches!(ending, Handled | Duplicate) {
                record.arrivals.push(Arrival { note, id, is_fresh: ending == Handled });
            }
        } else if let Some(Body { job, .. }) = Body::of(envelope) {
            let named = handler.or(envelope.headers.get(header::HANDLER));
            let is_meant = |task: &Task| named.is_none_or(|name| *task == Task::new(job, name));
            for task in self.stage.case.job(job).tasks().filter(is_meant) {
                let at = record.tell(format_args!("{self} ends an attempt at {task}: {ending:?}"));
                let ending = match ending {
                    Handled => Ending::Handled,
                    Skipped | Duplicate | Dead { .. } => Ending::Over,
                    Retried { error, .. } if error.contains(UNSENDABLE) => Ending::Unsendable,
                    _ => Ending::ToBeContinued,
                };
                record.last_progress = at;
                record.reports.push(Report { at, task, process: self.number, ending });
            }
        }
    }
}

impl Running {
    pub(crate) async fn send_note(&self, ctx: &Context, saga: Vec<usize>) -> Result<(), BoxError> {
        let mut sending = ctx.send(Note { call: self.number, saga });
        // A transaction's outbox keeps the messages that have a partition key in lines.
        if let Some(key) = self.process.stage.case.job(self.task.job).partition_key {
            sending = sending.partition_key(key);
        }
        Ok(sending.await?)
    }

    pub(crate) async fn write_row(&self, table: &mut impl Table) -> Result<(), BoxError> {
        self.process.stage.record().calls[self.number].wrote_row = true;
        table.insert(self.number).await
    }

    pub(crate) fn end(self, result: Result<(), BoxError>) -> Result<(), BoxError> {
        self.close(result.is_ok());
        result
    }

    fn close(&self, succeeded: bool) {
        let mut record = self.process.stage.record();
        if record.calls[self.number].ended.is_none() {
            let how = if succeeded { "succeeds" } else { "fails or is dropped" };
            let ended = record.tell(format_args!("call {} {how}", self.number));
            let call = &mut record.calls[self.number];
            (call.ended, call.succeeded) = (Some(ended), succeeded);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.close(false);
    }
}
