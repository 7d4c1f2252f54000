//! Tracked jobs: commands whose status, progress and result are kept in the store.
//!
//! Each job is one record, named by its message's id (`status`). The sender creates it (`sending`),
//! the worker keeps it true (`running`, `outcome`), and any process can read or cancel it (`Job`).

mod outcome;
mod running;
mod sending;
mod status;

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::message::Command;
use crate::send::Sender;

pub(crate) use outcome::{Tracker, note_replayed};
pub(crate) use running::Track;
pub use sending::SendingTracked;
pub(crate) use status::{Entry, is_tracked, page};
pub use status::{JobState, JobStatus};

/// A caller that waits for a result reads the status this often at first, and then ever less often.
const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(500);

/// A tracked command of type `C`. It is only a name for the job, so it is cheap to clone or drop.
///
/// ```
/// # use busway::prelude::*;
/// #[derive(Serialize, Deserialize, Command)]
/// #[message(reply = String)]
/// struct Export { rows: u32 }
///
/// async fn export(cmd: Export, ctx: Context) -> Result<String, BoxError> {
///     ctx.progress(50).await?;
///     Ok(format!("{} rows", cmd.rows))
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// # let bus = busway::connect("memory:").await?;
/// let worker = bus.start(Endpoint::new("exports").handle(export)).await?;
/// let job = bus.send(Export { rows: 3 }).tracked().await?;
/// assert_eq!(bus.job::<Export>(job.id()).result().await?, "3 rows");
/// # Ok(())
/// # }
/// ```
pub struct Job<C = Untyped> {
    sender: Arc<Sender>,
    id: String,
    command: PhantomData<fn(C)>,
}

/// Marks a [`Job`] whose command's type is not known.
#[derive(Debug)]
pub enum Untyped {}

impl<C> Job<C> {
    pub(crate) fn new(sender: &Arc<Sender>, id: String) -> Self {
        Self { sender: Arc::clone(sender), id, command: PhantomData }
    }

    /// The id of its message, by which any process can find it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its status, or `None` if no job has this id or its status has expired.
    pub async fn status(&self) -> Result<Option<JobStatus>, Error> {
        let Some(entry) = self.entry().await? else { return Ok(None) };
        Ok(entry.status.map(|status| status.seen_at(self.sender.gateway.clock.now())))
    }

    /// Cancels it, and returns `false` if it has already ended or is not known.
    ///
    /// A job that waits will never run. One that runs is told through
    /// [`Context::cancelled`](crate::handler::Context::cancelled), and is not retried. It is still
    /// done if its handler takes no notice and succeeds.
    pub async fn cancel(&self) -> Result<bool, Error> {
        let Some(mut entry) = self.entry().await? else { return Ok(false) };
        let mut was_unfinished = false;
        let cancel = |status: Option<&JobStatus>| {
            let status = status.filter(|status| !status.state.has_ended());
            was_unfinished = status.is_some();
            status.map(JobStatus::cancelled)
        };
        entry.update(None, cancel).await?;
        Ok(was_unfinished)
    }

    async fn entry(&self) -> Result<Option<Entry<'_>>, Error> {
        let gateway = &self.sender.gateway;
        Ok(Entry::read(gateway.store("a tracked job")?, &gateway.clock, self.id.trim()).await?)
    }

    async fn result_as<T: DeserializeOwned>(&self, name: Option<&str>) -> Result<T, Error> {
        let none = |why: &str| Error::NoResult { id: self.id.clone(), why: why.to_owned() };
        let mut pause = FIRST_POLL;
        loop {
            let status =
                self.status().await?.ok_or_else(|| none("it is unknown, or has expired"))?;
            match status.state {
                JobState::Done => {
                    let json = status.result.as_deref().unwrap_or("null");
                    let wanted = name.unwrap_or(std::any::type_name::<T>());
                    let found = status.message_type;
                    return serde_json::from_str(json).map_err(|_| {
                        none(&format!("what `{found}` gave does not fit `{wanted}`"))
                    });
                }
                JobState::Failed => {
                    let error = status.error.unwrap_or_default();
                    return Err(Error::JobFailed { id: self.id.clone(), error });
                }
                JobState::Cancelled => return Err(none("it was cancelled")),
                JobState::Skipped => return Err(none("it was skipped")),
                JobState::Waiting | JobState::Running | JobState::Retrying => {}
            }
            tokio::time::sleep(pause).await;
            pause = SLOWEST_POLL.min(pause * 3 / 2);
        }
    }
}

impl<C: Command> Job<C> {
    /// Waits for as long as it takes the job to end, and gives what its handler returned.
    pub async fn result(&self) -> Result<C::Reply, Error> {
        self.result_as(Some(C::NAME)).await
    }
}

impl Job {
    /// Waits for as long as it takes the job to end, and reads what its handler returned as a `T`.
    pub async fn result<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.result_as(None).await
    }
}

impl<C> Clone for Job<C> {
    fn clone(&self) -> Self {
        Self::new(&self.sender, self.id.clone())
    }
}

brief_debug!(Job<C>, |it| id = it.id);
