//! The sender's side of a tracked job.

use std::any::Any;
use std::ops::DerefMut;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Job, JobStatus};
use crate::envelope::header;
use crate::error::Error;
use crate::gateway::Parcel;
use crate::send::{Cause, Commands, One, Sender, Sending, names, refuse};
use crate::store::RecordChange;

/// A [tracked](Sending::tracked) send. Awaiting it gives the [`Job`].
#[must_use = "nothing is sent until this is awaited"]
pub struct SendingTracked<'a> {
    sender: &'a Arc<Sender>,
    cause: Option<Cause<'a>>,
    /// The job, the write that creates its record, and its message.
    parts: Result<(Job, RecordChange, Parcel), Error>,
}

impl<'a> Sending<'a, Commands> {
    /// Keeps the command's status, progress and result in the store, where any process can read
    /// them or cancel it. See [`Job`].
    ///
    /// It needs a store, and comes after other options.
    pub fn tracked(self) -> SendingTracked<'a> {
        let Self { sender, cause, drafts, mut options, .. } = self;
        let parts = drafts.and_then(|One(draft)| {
            let (store, name) = (sender.gateway.store("`.tracked()`")?, draft.name.clone());
            let refuse = refuse(&name, cause.as_ref());
            if options.schedule_key.is_some() {
                let problem = "a tracked job is cancelled by its id: remove `.schedule_key(..)`";
                return Err(refuse(problem.to_owned()));
            }
            options.own_headers.push(header::TRACKED, "true");
            let mut parcel = sender.parcel(draft, &options, cause.as_ref())?;
            let endpoint = parcel.queue().unwrap_or_default().to_owned();
            let now = sender.gateway.clock.now();
            let message = parcel.envelope_mut().expect("a send is a message");
            let mut status = JobStatus::waiting(message, &endpoint, now);
            names::check_key("id", &status.id).map_err(refuse)?;
            status.due += options.due.delay(now);
            Ok((Job::new(sender, status.id.clone()), status.creation(store), parcel))
        });
        SendingTracked { sender, cause, parts }
    }
}

impl SendingTracked<'_> {
    /// Sends inside the application's own transaction. See [`Sending::in_tx`].
    pub async fn in_tx(
        self,
        tx: &mut impl DerefMut<Target = impl Any + Send>,
    ) -> Result<Job, Error> {
        let (job, creation, message) = self.parts?;
        self.sender.gateway.dispatch_in(&mut **tx, vec![Parcel::Record(creation), message]).await?;
        Ok(job)
    }
}

impl<'a> IntoFuture for SendingTracked<'a> {
    type Output = Result<Job, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let ((job, creation, message), gateway) = (self.parts?, &self.sender.gateway);
            if let Some(cause) = self.cause {
                return cause.pending.hold([Parcel::Record(creation), message]).map(|()| job);
            }
            let undo = creation.write.as_ref().map(|it| (creation.key.clone(), it.record.version));
            gateway.dispatch(Parcel::Record(creation)).await.map_err(Error::NotSent)?;
            let sent = gateway.dispatch(message).await.map_err(Error::of_send);
            if let (Err(Error::NotSent(_)), Some((key, version))) = (&sent, undo) {
                drop(
                    gateway.dispatch(Parcel::Record(RecordChange::delete(key).expecting(version))),
                );
            }
            sent.map(|()| job)
        })
    }
}

brief_debug!(SendingTracked<'a>);
