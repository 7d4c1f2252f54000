use std::fmt::Debug;

use busway::BoxError;
use tokio::sync::watch;
use tokio::time::sleep;

use super::time::{QUIET, patiently};

/// A list that one task adds to and another waits on.
#[derive(Clone, Debug)]
pub(crate) struct Log<T>(watch::Sender<Vec<T>>);

impl<T: Clone + Debug> Log<T> {
    pub(crate) fn new() -> Self {
        Self(watch::Sender::default())
    }

    pub(crate) fn push(&self, entry: T) {
        self.0.send_modify(|entries| entries.push(entry));
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.borrow().clone()
    }

    /// Waits for as long as entries keep coming, until they are `enough`.
    pub(crate) async fn until(&self, enough: impl Fn(&[T]) -> bool) -> Result<Vec<T>, BoxError> {
        let mut entries = self.0.subscribe();
        while !enough(&entries.borrow_and_update()) {
            let what = format!("more than the {} so far", entries.borrow().len());
            patiently(&what, entries.changed()).await??;
        }
        Ok(self.all())
    }

    pub(crate) async fn at_least(&self, count: usize) -> Result<Vec<T>, BoxError> {
        self.until(|entries| entries.len() >= count).await
    }

    /// Waits for `count` entries, and then watches that no other follows.
    pub(crate) async fn exactly(&self, count: usize) -> Result<Vec<T>, BoxError> {
        self.at_least(count).await?;
        sleep(QUIET).await;
        let all = self.all();
        match all.get(count) {
            Some(extra) => Err(format!("after the {count} that should come came {extra:?}").into()),
            None => Ok(all),
        }
    }
}
