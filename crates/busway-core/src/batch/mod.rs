//! Handlers that take several messages at once.

mod batcher;

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use crate::attempt::{Context, Input, Returns};
use crate::error::BoxError;
use crate::message::Message;

pub(crate) use batcher::batched;

/// Several messages of one type, for a handler that does better with many at once.
///
/// The handler returns `()` or `Result<(), E>` for the whole batch, or a `Vec` with a result for
/// each message. If the whole batch fails, each message runs again alone at no cost in attempts, so
/// only a bad one fails. With `Tx` there is one commit, and a batch in which any message failed is
/// rolled back and run again without it.
///
/// ```
/// # use busway::prelude::*;
/// # use std::time::Duration;
/// # #[derive(Serialize, Deserialize, Event)]
/// # struct PageViewed { path: String }
/// async fn count(views: Batch<PageViewed>) -> Vec<Result<(), BoxError>> {
///     let check = |view: &PageViewed| match view.path.starts_with('/') {
///         true => Ok(()),
///         false => Err(busway::permanent("not a path")),
///     };
///     views.iter().map(check).collect()
/// }
///
/// let stats = Endpoint::new("stats").handle(count.batch(500, Duration::from_millis(200)));
/// ```
pub struct Batch<M> {
    messages: Vec<M>,
    contexts: Vec<Context>,
}

impl<M> Batch<M> {
    /// Each message with its own context. What is sent through that leaves only if that message
    /// succeeds, and is recognised as a duplicate if it is sent again.
    pub fn with_contexts(self) -> impl Iterator<Item = (M, Context)> {
        self.messages.into_iter().zip(self.contexts)
    }
}

impl<M> Deref for Batch<M> {
    type Target = [M];

    fn deref(&self) -> &[M] {
        &self.messages
    }
}

impl<M> IntoIterator for Batch<M> {
    type Item = M;
    type IntoIter = std::vec::IntoIter<M>;

    fn into_iter(self) -> Self::IntoIter {
        self.messages.into_iter()
    }
}

impl<'a, M> IntoIterator for &'a Batch<M> {
    type Item = &'a M;
    type IntoIter = std::slice::Iter<'a, M>;

    fn into_iter(self) -> Self::IntoIter {
        self.messages.iter()
    }
}

impl<M> fmt::Debug for Batch<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.contexts).finish()
    }
}

#[diagnostic::do_not_recommend]
impl<M: Message<Reply = ()>> Input for Batch<M> {
    type Message = M;
    type Output = BatchResults;
    const IS_BATCH: bool = true;

    fn read(ctx: &Context) -> Result<Self, BoxError> {
        let contexts = ctx.with_local(|batch: &mut BatchInHand| batch.members.clone());
        Ok(Self { messages: contexts.iter().map(M::read).collect::<Result<_, _>>()?, contexts })
    }

    fn deliver(BatchResults(results): BatchResults, ctx: &Context) -> Result<(), BoxError> {
        let Some(results) = results else { return Ok(()) };
        ctx.with_local(|batch: &mut BatchInHand| {
            let (given, wanted) = (results.len(), batch.members.len());
            if given != wanted {
                return Err(
                    format!("the handler gave {given} results for {wanted} messages").into()
                );
            }
            batch.errors = results.into_iter().map(Result::err).collect();
            Ok(())
        })
    }
}

/// When a batch is handed to its handler.
#[derive(Clone, Copy)]
pub(crate) struct Batching {
    pub(crate) size: usize,
    /// How long its first message waits for the others.
    pub(crate) window: Duration,
}

impl Default for Batching {
    fn default() -> Self {
        Self { size: 64, window: Duration::from_millis(5) }
    }
}

/// A batch on its way into a handler, and back out.
#[derive(Default)]
pub(crate) struct BatchInHand {
    pub(crate) members: Vec<Context>,
    /// Each member's own error, if the handler gave a result for each.
    pub(crate) errors: Vec<Option<BoxError>>,
}

/// What a batch handler yields: success for all its messages, or a result for each.
#[derive(Debug)]
pub struct BatchResults(Option<Vec<Result<(), BoxError>>>);

impl Returns<BatchResults> for () {
    fn into_result(self) -> Result<BatchResults, BoxError> {
        Ok(BatchResults(None))
    }
}

impl<E: Into<BoxError>> Returns<BatchResults> for Result<(), E> {
    fn into_result(self) -> Result<BatchResults, BoxError> {
        self.map(|()| BatchResults(None)).map_err(Into::into)
    }
}

impl<E: Into<BoxError>> Returns<BatchResults> for Vec<Result<(), E>> {
    fn into_result(self) -> Result<BatchResults, BoxError> {
        Ok(BatchResults(Some(self.into_iter().map(|result| result.map_err(Into::into)).collect())))
    }
}

impl<E: Into<BoxError>, F: Into<BoxError>> Returns<BatchResults> for Result<Vec<Result<(), E>>, F> {
    fn into_result(self) -> Result<BatchResults, BoxError> {
        Returns::<BatchResults>::into_result(self.map_err(Into::into)?)
    }
}
