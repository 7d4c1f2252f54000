//! Runs one pass over dead letters at a time, since on RabbitMQ a pass holds what it has read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use busway_core::admin::{Action, Admin, DeadLetter, Pass};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedMutexGuard, oneshot};

use super::cause::Cause;
use super::groups::Sample;
use crate::names;
use crate::problem::{Kind, Problem};
use crate::view::{Letter, Search, Time};

/// How long a request waits for the pass before it.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Passes {
    turn: Arc<tokio::sync::Mutex<()>>,
    current: Mutex<Option<Progress>>,
}

/// Which dead letters a request is about.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    /// `None` for the store's parked messages.
    endpoint: Option<String>,
    /// How many the operator was shown to be there. Later deaths are left alone.
    among_first: usize,
    /// The latest death that the operator was shown, if that was all of them. It is by the workers'
    /// clocks, as the letters' own times are.
    seen_at: Option<Timestamp>,
    #[serde(default)]
    search: String,
    /// How many of those that match to pass over.
    #[serde(skip)]
    skip: usize,
    cause: Option<Cause>,
    id: Option<String>,
    limit: Option<usize>,
}

impl Selection {
    pub(super) fn page(endpoint: Option<String>, search: String, skip: usize) -> Self {
        let (among_first, limit) = (usize::MAX, Some(Sample::LETTERS));
        Self { endpoint, among_first, search, skip, limit, ..Self::default() }
    }
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Progress {
    pub(super) endpoint: Option<String>,
    /// Whether it replays or purges.
    changes: bool,
    /// How many dead letters there were when it began.
    total: Option<u64>,
    read: usize,
    selected: usize,
    stopped: bool,
}

impl Progress {
    /// How many dead letters are left, of those that there were.
    pub(super) fn left(&self) -> Option<u64> {
        let gone = if self.changes { self.selected as u64 } else { 0 };
        self.total.map(|total| total.saturating_sub(gone))
    }
}

impl Passes {
    pub(super) fn current(&self) -> Option<Progress> {
        self.current.lock().clone()
    }

    /// Ends the running pass after its page, and waits until it has.
    pub(crate) async fn stop(&self) {
        self.update(|progress| progress.stopped = true);
        drop(self.turn.lock().await);
    }

    pub(super) async fn sample(
        self: Arc<Self>,
        admin: Admin,
        selection: Selection,
    ) -> Result<Sample, Problem> {
        let is_from_the_start = selection.skip == 0;
        let (mut sample, progress) =
            self.run(admin, selection, Action::List, Sample::default()).await?;
        sample.finish(progress.total, progress.read, is_from_the_start);
        Ok(sample)
    }

    pub(super) async fn change(
        self: Arc<Self>,
        admin: Admin,
        selection: Selection,
        action: Action,
    ) -> Result<Progress, Problem> {
        Ok(self.run(admin, selection, action, ()).await?.1)
    }

    pub(super) async fn take_turn(&self) -> Result<OwnedMutexGuard<()>, Problem> {
        let turn = tokio::time::timeout(PATIENCE, Arc::clone(&self.turn).lock_owned()).await;
        turn.map_err(|_| {
            Kind::Broker.because("another replay or purge is running: try again when it is done")
        })
    }

    /// The pass is a task of its own, so that a closed tab does not cut it off in mid-page.
    async fn run<R: Reader>(
        self: Arc<Self>,
        admin: Admin,
        selection: Selection,
        action: Action,
        mut reader: R,
    ) -> Result<(R, Progress), Problem> {
        let turn = self.take_turn().await?;
        let (answer, answered) = oneshot::channel();
        tokio::spawn(async move {
            match self.begin(&admin, selection, action).await {
                Ok(mut pass) => {
                    let walked = self.walk(&mut pass, &mut reader).await;
                    let result = walked.map(|()| (reader, self.current().unwrap_or_default()));
                    let _ = answer.send(result);
                    // If this fails, the broker takes the letters back as the connection ends.
                    let _ = pass.close().await;
                }
                Err(problem) => _ = answer.send(Err(problem)),
            }
            *self.current.lock() = None;
            drop(turn);
        });
        answered.await.map_err(|_| Kind::Other.because("the pass ended without an answer"))?
    }

    async fn begin(
        &self,
        admin: &Admin,
        selection: Selection,
        action: Action,
    ) -> Result<Pass, Problem> {
        let Selection { endpoint, among_first, seen_at, search, skip, cause, id, limit } =
            selection;
        let (letters, total) = match &endpoint {
            Some(name) => {
                names::find_endpoint(admin, name).await?;
                (admin.dead_letters(name), Some(admin.depth(name).await?.dead))
            }
            None => (admin.parked(), Some(admin.scheduled_depth().await?.dead)),
        };
        let mut letters = letters.among_first(among_first).limit(limit.unwrap_or(usize::MAX));
        if let Some(seen) = seen_at {
            let is_later = move |death| Time::from(death).0 > seen;
            letters = letters.filter(move |letter| !letter.dead_at().is_some_and(is_later));
        }
        if let Some(id) = id {
            letters = letters.id(id);
        }
        if let Some(cause) = cause {
            letters = letters.filter(move |letter| cause.describes(letter));
        }
        let (search, skipped) = (Search::new(&search), AtomicUsize::new(0));
        if !search.is_empty() {
            letters = letters.filter(move |letter| search.finds(&Letter::from(letter)));
        }
        if skip > 0 {
            letters = letters.filter(move |_| skipped.fetch_add(1, Relaxed) >= skip);
        }
        // Someone else has removed some, so the first so many would reach into later deaths.
        if action != Action::List
            && seen_at.is_none()
            && total.is_some_and(|total| total < among_first as u64)
        {
            let changed =
                "The dead letters have changed since they were shown, so nothing was done.";
            return Err(Kind::BadInput.because(changed));
        }
        let changes = action != Action::List;
        *self.current.lock() = Some(Progress { endpoint, changes, total, ..Progress::default() });
        Ok(letters.begin(action).await?)
    }

    async fn walk(&self, pass: &mut Pass, reader: &mut impl Reader) -> Result<(), Problem> {
        while reader.wants_more() && self.current().is_some_and(|progress| !progress.stopped) {
            let page = pass.next_page().await.map_err(|error| match pass.selected() {
                0 => Problem::from(error),
                done => Kind::Broker.because(format_args!("after {done} dead letters: {error}")),
            })?;
            let Some(page) = page else { break };
            reader.take(&page);
            self.update(|now| (now.read, now.selected) = (pass.read(), pass.selected()));
        }
        Ok(())
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        self.current.lock().as_mut().map(change);
    }
}

/// What is shown the letters that a pass selects.
pub(super) trait Reader: Send + 'static {
    fn take(&mut self, _page: &[DeadLetter]) {}

    fn wants_more(&self) -> bool {
        true
    }
}

impl Reader for () {}
