use std::fmt;
use std::sync::Arc;

use super::DeadLetter;
use crate::error::Error;
use crate::send::{Sender, names};
use crate::transport::deadline::{self, within};
use crate::transport::{BrokerError, DeadLetterCursor};

/// Pages begin small and are then sized to hold about this much.
const PAGE_BYTES: usize = 8 << 20;
const FIRST_PAGE: usize = 32;
const LARGEST_PAGE: usize = 1000;

/// Some of an endpoint's dead letters, oldest first: all, until a method narrows them down.
#[must_use = "end it with `.list()`, `.replay()` or `.purge()`"]
pub struct DeadLetters {
    sender: Arc<Sender>,
    source: Source,
    filters: Vec<Filter>,
    limit: usize,
}

type Filter = Box<dyn Fn(&DeadLetter) -> bool + Send + Sync>;

#[derive(Debug)]
pub(super) enum Source {
    Endpoint(String),
    WaitingList,
}

#[derive(Clone, Copy)]
enum Action {
    Keep,
    Replay,
    Remove,
}

impl DeadLetters {
    pub(super) fn new(sender: Arc<Sender>, source: Source) -> Self {
        Self { sender, source, filters: Vec::new(), limit: usize::MAX }
    }

    /// Only those for which `keep` is true.
    pub fn filter(mut self, keep: impl Fn(&DeadLetter) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Box::new(keep));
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

    /// Only the first `limit`.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// Returns them, and leaves them where they are.
    pub async fn list(self) -> Result<Vec<DeadLetter>, Error> {
        let mut letters = Vec::new();
        self.visit(Action::Keep, |letter| letters.push(letter)).await?;
        Ok(letters)
    }

    /// Moves them back to their queue, each with its id and handler and a fresh ladder, and says
    /// how many. If it is interrupted, each is in one queue or both, never neither.
    pub async fn replay(self) -> Result<usize, Error> {
        self.visit(Action::Replay, drop).await
    }

    /// Deletes them, and says how many.
    pub async fn purge(self) -> Result<usize, Error> {
        self.visit(Action::Remove, drop).await
    }

    async fn visit(self, action: Action, each: impl FnMut(DeadLetter)) -> Result<usize, Error> {
        let mut cursor = self.open().await?;
        let count = self.page_through(&mut *cursor, action, each).await?;
        within(deadline::SETUP, cursor.close()).await?;
        Ok(count)
    }

    async fn open(&self) -> Result<Box<dyn DeadLetterCursor>, Error> {
        let gateway = &self.sender.gateway;
        let cursor = match &self.source {
            Source::Endpoint(endpoint) => {
                names::check_endpoint(endpoint).map_err(Error::BadName)?;
                gateway.broker().transport.dead_letters(endpoint)
            }
            Source::WaitingList => {
                let store = gateway.store("listing parked messages")?;
                store.store.parked(&store.bus)
            }
        };
        Ok(within(deadline::CALL, cursor).await?)
    }

    async fn page_through(
        &self,
        cursor: &mut dyn DeadLetterCursor,
        action: Action,
        mut each: impl FnMut(DeadLetter),
    ) -> Result<usize, BrokerError> {
        let (mut count, mut page_size) = (0, FIRST_PAGE);
        while count < self.limit {
            let wanted = if self.filters.is_empty() { self.limit - count } else { usize::MAX };
            let page = within(deadline::CALL, cursor.next(page_size.min(wanted))).await?;
            let Some(largest) = page.iter().map(|letter| letter.envelope.size()).max() else {
                break;
            };
            page_size = (PAGE_BYTES / largest.max(1)).clamp(1, LARGEST_PAGE);

            let (receipts, letters): (Vec<_>, Vec<_>) = (page.into_iter())
                .map(|delivery| (delivery.receipt, DeadLetter(delivery.envelope)))
                .filter(|(_, letter)| self.filters.iter().all(|keep| keep(letter)))
                .take(self.limit - count)
                .unzip();
            match action {
                _ if receipts.is_empty() => {}
                Action::Keep => {}
                Action::Replay => within(deadline::CALL, cursor.replay(&receipts)).await?,
                Action::Remove => within(deadline::CALL, cursor.remove(&receipts)).await?,
            }
            count += letters.len();
            letters.into_iter().for_each(&mut each);
        }
        Ok(count)
    }
}

impl fmt::Debug for DeadLetters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadLetters").field("source", &self.source).finish_non_exhaustive()
    }
}
