//! Moves the messages of an endpoint that has limits from its queue into its lines, however busy
//! its handlers are. Every worker does it, as a consumer of its own.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::backend::deadline::Backoff;
use crate::consumer::{Activity, Process, Status};
use crate::envelope::{Envelope, header};
use crate::gateway::{Batched, Coalescer};
use crate::send::Sender;
use crate::store::{Answer, BrokerError, Changes, GroupedEntry, Outcome};
use crate::transport::QueueSpec;

pub(crate) struct Intake<F> {
    queue: QueueSpec,
    /// Gives a message with the name of its line, or else the outcome that dead-letters it.
    sort: F,
    appends: Coalescer<Appending>,
    status: Arc<Status>,
    stop: CancellationToken,
}

impl<F> Intake<F> {
    /// How many messages it moves at once.
    pub(crate) const CONCURRENCY: usize = 512;

    pub(crate) fn new(
        sender: &Arc<Sender>,
        queue: QueueSpec,
        status: Arc<Status>,
        stop: CancellationToken,
        sort: F,
    ) -> Self {
        let list = sender.gateway.store.as_ref().map(|it| it.lines_of(&queue.name));
        let appending = Appending(Arc::clone(sender), list.unwrap_or_default());
        Self { queue, sort, appends: Coalescer::new(appending, Self::CONCURRENCY, 1), status, stop }
    }
}

impl<F> Process for Intake<F>
where
    F: Fn(Envelope) -> Result<(String, Envelope), Outcome> + Send + Sync + 'static,
{
    async fn process(&self, envelope: Envelope) -> Outcome {
        let (line, mut envelope) = match (self.sort)(envelope) {
            Ok(sorted) => sorted,
            Err(outcome) => return outcome,
        };
        envelope.headers.remove(header::HELD);
        envelope.headers.set(header::LINE, &line);
        let (entry, mut backoff) = (GroupedEntry::new(line, envelope), None);
        while let Err(error) = self.appends.submit(entry.clone()).await {
            self.status.report(Activity::Ingest, Some(&error));
            let pause = backoff.get_or_insert_with(Backoff::new).pause();
            if self.stop.run_until_cancelled(pause).await.is_none() {
                return Outcome::Release;
            }
        }
        self.status.report(Activity::Ingest, None);
        Outcome::Done
    }

    /// No handler runs while the broker's message is held.
    fn counts_crashes(&self) -> bool {
        false
    }

    async fn redeclare(&self) -> Result<(), BrokerError> {
        self.appends.target().0.gateway.declare_again(&self.queue).await
    }
}

struct Appending(Arc<Sender>, String);

impl Batched for Appending {
    type Request = GroupedEntry;
    type Reply = Answer;

    async fn call(&self, batch: &[GroupedEntry]) -> Vec<Result<Answer, BrokerError>> {
        self.0.gateway.apply(Changes::Grouped(&self.1, batch)).await
    }

    fn size(entry: &GroupedEntry) -> usize {
        entry.envelope.size()
    }
}
