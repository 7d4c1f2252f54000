use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{Action, DeadLetter, Pass};
use crate::backend::deadline::{self, within};
use crate::envelope::{Envelope, header};
use crate::error::Error;
use crate::gateway::Parcel;
use crate::jobs;
use crate::message::json;
use crate::priority::{self, InTurn};
use crate::send::{Sender, names};
use crate::transport::{Destination, Outgoing};

/// Some of an endpoint's dead letters: all, until a method narrows them down. They come by
/// priority, and then oldest first.
#[must_use = "end it with `.list()`, `.replay()` or `.purge()`"]
pub struct DeadLetters {
    sender: Arc<Sender>,
    source: Source,
    selection: Selection,
}

pub(super) struct Selection {
    pub(super) filters: Vec<Filter>,
    pub(super) limit: usize,
    pub(super) among_first: usize,
}

type Filter = Box<dyn Fn(&DeadLetter) -> bool + Send + Sync>;

#[derive(Clone, Debug)]
pub(super) enum Source {
    Endpoint(String),
    WaitingList,
}

impl DeadLetters {
    pub(super) fn new(sender: Arc<Sender>, source: Source) -> Self {
        let all = Selection { filters: Vec::new(), limit: usize::MAX, among_first: usize::MAX };
        Self { sender, source, selection: all }
    }

    /// Only those for which `keep` is true.
    pub fn filter(mut self, keep: impl Fn(&DeadLetter) -> bool + Send + Sync + 'static) -> Self {
        self.selection.filters.push(Box::new(keep));
        self
    }

    /// Only those with this id. An event has one for each handler that failed.
    pub fn id(self, id: impl Into<String>) -> Self {
        let id = id.into();
        self.filter(move |letter| letter.id() == id)
    }

    /// Only those with this wire name.
    pub fn message_type(self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.filter(move |letter| letter.message_type() == Some(&name))
    }

    /// Only those whose error holds this text, in any letter case.
    pub fn error_contains(self, text: impl AsRef<str>) -> Self {
        let text = text.as_ref().to_lowercase();
        self.filter(move |letter| letter.error().to_lowercase().contains(&text))
    }

    /// Only those that died at least this long ago. A letter with no time of death is left out.
    pub fn older_than(self, age: Duration) -> Self {
        self.by_age(move |actual| actual >= age)
    }

    /// Only those that died less than this long ago. A letter with no time of death is left out.
    pub fn newer_than(self, age: Duration) -> Self {
        self.by_age(move |actual| actual < age)
    }

    fn by_age(self, keep: impl Fn(Duration) -> bool + Send + Sync + 'static) -> Self {
        let now = self.sender.gateway.clock.now();
        let age = move |death: SystemTime| now.duration_since(death).unwrap_or_default();
        self.filter(move |letter| letter.dead_at().map(age).is_some_and(&keep))
    }

    /// Reads no more than the queue's oldest `count`, whatever the other methods select.
    pub fn among_first(mut self, count: usize) -> Self {
        self.selection.among_first = count;
        self
    }

    /// Only the first `limit`.
    pub fn limit(mut self, limit: usize) -> Self {
        self.selection.limit = limit;
        self
    }

    /// Returns them, and leaves them where they are.
    pub async fn list(self) -> Result<Vec<DeadLetter>, Error> {
        let mut letters = Vec::new();
        self.visit(Action::List, |page| letters.extend(page)).await?;
        Ok(letters)
    }

    /// Moves them back to their queue, and returns how many. Each keeps its id and handler, and
    /// starts its retries afresh. If this is interrupted, each is in one queue or both.
    pub async fn replay(self) -> Result<usize, Error> {
        self.visit(Action::Replay, drop).await
    }

    /// Replays the first of them with another body, and says whether there was one.
    ///
    /// The copy is stored before the dead letter is deleted, so an interruption leaves both.
    pub async fn replay_edited(self, body: Bytes) -> Result<bool, Error> {
        let (sender, source) = (Arc::clone(&self.sender), self.source.clone());
        let Some(DeadLetter(letter)) = self.limit(1).list().await?.pop() else { return Ok(false) };
        let invalid = |problem| Error::invalid(letter.message_type().unwrap_or_default(), problem);
        json::check(&body).map_err(invalid)?;
        let mut copy = Outgoing::from_waiting(Envelope { headers: letter.headers.clone(), body });
        header::CLEARED_BY_REPLAY.iter().for_each(|name| copy.envelope.headers.remove(name));
        if let Source::Endpoint(endpoint) = &source {
            copy.destination = Destination::Queue(endpoint.as_str().into());
        }
        jobs::note_replayed(&sender.gateway, &[&letter]).await?;
        sender.gateway.dispatch(Parcel::Direct(copy)).await.map_err(Error::of_send)?;
        let is_the_original = move |it: &DeadLetter| {
            let same = |name| it.0.headers.get(name) == letter.headers.get(name);
            [header::ID, header::HANDLER, header::DEAD_TIME].into_iter().all(same)
                && it.0.body == letter.body
        };
        Self::new(sender, source).filter(is_the_original).limit(1).purge().await?;
        Ok(true)
    }

    /// Deletes them, and says how many.
    pub async fn purge(self) -> Result<usize, Error> {
        self.visit(Action::Purge, drop).await
    }

    /// Lists, replays or purges them a page at a time, for work that shows its progress or may be
    /// stopped.
    pub async fn begin(self, action: Action) -> Result<Pass, Error> {
        let gateway = &self.sender.gateway;
        let cursor = match &self.source {
            Source::Endpoint(endpoint) => {
                names::check_endpoint(endpoint).map_err(Error::BadName)?;
                let (broker, mut cursors) = (gateway.broker(), Vec::new());
                for queue in priority::queues_of(endpoint, &broker.paused().await?) {
                    cursors
                        .push(within(deadline::CALL, broker.transport.dead_letters(&queue)).await?);
                }
                Box::new(InTurn::new(cursors))
            }
            Source::WaitingList => {
                let store = gateway.store("listing parked messages")?;
                within(deadline::CALL, store.backend().dead_letters(&store.waiting_list())).await?
            }
        };
        Ok(Pass::new(Arc::clone(&self.sender), cursor, self.selection, action))
    }

    async fn visit(
        self,
        action: Action,
        mut each: impl FnMut(Vec<DeadLetter>),
    ) -> Result<usize, Error> {
        let mut pass = self.begin(action).await?;
        while let Some(page) = pass.next_page().await? {
            each(page);
        }
        let count = pass.selected();
        pass.close().await?;
        Ok(count)
    }
}

brief_debug!(DeadLetters, |it| source = it.source);
