//! What an operator sees of an endpoint's keys, and can do to one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures_util::future::try_join_all;

use super::{line, paused};
use crate::backend::deadline::{self, within};
use crate::envelope::{Envelope, header};
use crate::gateway::StoreHandle;
use crate::store::{Answer, BrokerError, Changes, GroupChange, List, Peek, Scheduled};

/// How many of the longest lines are added up to find the deepest keys.
const LINES_COUNTED: usize = 100_000;
const LOOKS_AT_ONCE: usize = 8;

/// A key under which messages wait: one of a limit, or an ordered endpoint's partition key.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WaitingKey {
    /// The key. One of over 110 bytes is shortened, and is accepted in either form.
    pub key: String,
    /// How many messages wait under it. A message that waits under two keys counts for both.
    pub waiting: u64,
    /// Whether an operator has paused it.
    pub paused: bool,
    /// Why its messages wait, such as `acme is at its rate of 10 in 1s`.
    pub reason: String,
}

/// The lines of one endpoint.
pub(crate) struct Keys<'a> {
    pub(crate) store: &'a StoreHandle,
    pub(crate) endpoint: &'a str,
}

impl Keys<'_> {
    /// The `limit` deepest keys, and any others that are paused.
    pub(crate) async fn deepest(&self, limit: usize) -> Result<Vec<WaitingKey>, BrokerError> {
        let paused = paused::read(self.store, self.endpoint).await?;
        let lines = self.look(Peek::groups("", LINES_COUNTED)).await?;
        // Each key's count, and its longest line.
        let mut keys = BTreeMap::from_iter(paused.iter().map(|key| (key.clone(), (0, None))));
        for Scheduled { key: name, count, .. } in &lines {
            for key in line::keys_of(name) {
                let (waiting, longest) = keys.entry(line::fit_key(key.to_owned())).or_default();
                *waiting += count;
                longest.get_or_insert(name.as_str());
            }
        }
        let mut keys = Vec::from_iter(keys);
        keys.sort_by_key(|(_, (waiting, _))| Reverse(*waiting));
        let shown =
            keys.into_iter().enumerate().filter(|(at, it)| *at < limit || paused.contains(&it.0));
        let shown = Vec::from_iter(shown.map(|(_, it)| it));

        let mut deepest = Vec::with_capacity(shown.len());
        for some in shown.chunks(LOOKS_AT_ONCE) {
            let reasons =
                try_join_all(Vec::from_iter(some.iter().map(|(_, it)| self.reason(it.1)))).await?;
            deepest.extend(some.iter().zip(reasons).map(|((key, (waiting, _)), reason)| {
                let paused = paused.contains(key);
                let reason = if paused { format!("{key} is paused") } else { reason };
                WaitingKey { key: key.clone(), waiting: *waiting, paused, reason }
            }));
        }
        Ok(deepest)
    }

    pub(crate) async fn peek(&self, key: &str, limit: usize) -> Result<Vec<Envelope>, BrokerError> {
        let mut messages = Vec::new();
        for line in self.lines_of(key).await? {
            if messages.len() < limit {
                let found = self.look(Peek::group(&line.key, limit - messages.len())).await?;
                messages.extend(found.into_iter().map(|it| it.envelope));
            }
        }
        Ok(messages)
    }

    pub(crate) async fn purge(&self, key: &str) -> Result<u64, BrokerError> {
        let count = |lines: &[Scheduled]| lines.iter().map(|line| line.count).sum::<u64>();
        let lines = self.lines_of(key).await?;
        let mut clears =
            Vec::from_iter(lines.iter().map(|line| GroupChange::Clear(line.key.clone())));
        while !clears.is_empty() {
            let mut answers = self.change(&clears).await?.into_iter();
            clears.retain(|_| answers.next() == Some(Answer::Made));
        }
        Ok(count(&lines).saturating_sub(count(&self.lines_of(key).await?)))
    }

    pub(crate) async fn set_paused(&self, key: &str, paused: bool) -> Result<(), BrokerError> {
        paused::set(self.store, self.endpoint, &line::fit_key(key.to_owned()), paused).await?;
        tokio::time::sleep(paused::TRUSTED_FOR).await;
        if !paused {
            self.wake(self.lines_of(key).await?).await?;
        }
        Ok(())
    }

    /// Wakes the lines that limits have made. An ordered endpoint's lines sleep on.
    pub(crate) async fn wake_all(&self) -> Result<(), BrokerError> {
        let mark = line::AFTER_KEYS.to_string();
        self.wake(self.look(Peek::groups(&mark, LINES_COUNTED)).await?).await
    }

    async fn wake(&self, lines: Vec<Scheduled>) -> Result<(), BrokerError> {
        let wakes = Vec::from_iter(lines.into_iter().map(|line| GroupChange::Wake(line.key)));
        self.change(&wakes).await.map(drop)
    }

    async fn reason(&self, line: Option<&str>) -> Result<String, BrokerError> {
        let first = self.look(Peek::group(line.unwrap_or_default(), 1)).await?.pop();
        let headers = first.map(|first| first.envelope.headers).unwrap_or_default();
        let held = headers.get(header::HELD).and_then(|it| Some(it.split_once(' ')?.1.to_owned()));
        // Only an ordered endpoint's retry waits in its line, and those lines are not in a header.
        let error = headers.get(header::ERROR).filter(|_| headers.get(header::LINE).is_none());
        let retry = error.map(|error| format!("its first message is being retried: {error}"));
        Ok(held.or(retry).unwrap_or_else(|| "it waits for its turn".to_owned()))
    }

    async fn lines_of(&self, key: &str) -> Result<Vec<Scheduled>, BrokerError> {
        let key = line::fit_key(key.to_owned());
        // A shortened key starts as the whole one does, which may be an ordered line's name.
        let start = key.split('…').next().unwrap_or_default();
        let mut lines = self.look(Peek::groups(start, usize::MAX)).await?;
        lines.retain(|it| line::keys_of(&it.key).any(|own| line::fit_key(own.to_owned()) == key));
        Ok(lines)
    }

    async fn look(&self, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        let list = List::Grouped(self.store.lines_of(self.endpoint));
        within(deadline::SETUP, self.store.backend().peek(&list, which)).await
    }

    async fn change(&self, changes: &[GroupChange]) -> Result<Vec<Answer>, BrokerError> {
        let (list, mut answers) = (self.store.lines_of(self.endpoint), Vec::new());
        for some in changes.chunks(64) {
            let changed = self.store.apply_all(Changes::Groups(&list, some), None);
            answers.extend(within(deadline::CALL, changed).await?);
        }
        Ok(answers)
    }
}
