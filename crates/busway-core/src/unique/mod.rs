//! Unique commands, which are dropped while another with their key waits.
//!
//! A record stands for the one that waits. It is written together with the message, which goes by
//! the store's waiting list, and deleted just before the message's handler runs.

use std::any::Any;
use std::fmt::Display;
use std::ops::DerefMut;
use std::time::Duration;

use futures_util::future::{BoxFuture, Either};
use uuid::Uuid;

use crate::attempt::{Context, Step};
use crate::backend::fingerprint;
use crate::envelope::{Envelope, header};
use crate::error::Error;
use crate::failure::{Failure, try_again_soon};
use crate::gateway::{Parcel, StoreHandle};
use crate::send::{Cause, InTx, One, Sender, Sending, ToOneQueue, names, refuse};
use crate::store::{Answer, Record, RecordChange, RecordKey, TimedChange, TimedEntry, Version};

/// How long after it falls due a message keeps its key. One that is purged or lost never gives the
/// key back, and a repeat does less harm than dropping every later send.
const KEPT_FOR: Duration = Duration::from_hours(1);

/// A [unique](Sending::unique) send. Awaiting it gives `true` if the command was sent, and `false`
/// if it was dropped because another waits.
#[must_use = "nothing is sent until this is awaited"]
pub struct SendingUnique<'a> {
    sender: &'a Sender,
    cause: Option<Cause<'a>>,
    entry: Result<(RecordKey, TimedChange), Error>,
}

impl<'a, Kind> Sending<'a, Kind> {
    /// Drops the command if another of its type, endpoint and key is waiting to run. Once that one's
    /// handler has begun, a new one is sent, so no change goes unseen.
    ///
    /// It needs a store, and comes after other options.
    ///
    /// ```
    /// # use busway::prelude::*;
    /// # #[derive(Serialize, Deserialize, Command)]
    /// # struct Sync(u64);
    /// # async fn changed(bus: Bus, account: u64) -> Result<(), BoxError> {
    /// if !bus.send(Sync(account)).unique(account).await? {
    ///     println!("a sync of {account} is already waiting");
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn unique(self, key: impl Display) -> SendingUnique<'a>
    where
        Kind: ToOneQueue,
    {
        let Self { sender, cause, drafts, options, .. } = self;
        let (key, now) = (key.to_string(), sender.gateway.clock.now());
        let entry = drafts.and_then(|One(draft)| {
            let store = sender.gateway.store("`.unique(..)`")?;
            names::check_key("unique key", &key).map_err(refuse(&draft.name, cause.as_ref()))?;
            if options.schedule_key.is_some() {
                let problem = "a unique command cannot be cancelled: remove `.schedule_key(..)`";
                return Err(refuse(&draft.name, cause.as_ref())(problem.to_owned()));
            }
            let mut outgoing = sender.address(draft, &options, cause.as_ref(), now)?;

            let endpoint = outgoing.destination.queue().unwrap_or_default();
            let parts = [endpoint, outgoing.envelope.message_type().unwrap_or_default(), &key];
            let name = fingerprint(&parts).to_string();
            outgoing.envelope.headers.push(header::UNIQUE, &name);
            let (key, owner, due) = (key_of(store, &name), owner(&outgoing.envelope), outgoing.due);
            let guard = RecordChange::write(key.clone(), Record::new(owner, ""));
            let guard = guard.expecting(owner).expiring_in(due.delay(now) + KEPT_FOR);
            let entry = TimedEntry::new(None, due, outgoing.into_waiting());
            Ok((key, TimedChange::Add(entry.guarded_by(guard))))
        });
        SendingUnique { sender, cause, entry }
    }
}

impl<'a> SendingUnique<'a> {
    /// Sends inside the application's own transaction. See [`Sending::in_tx`].
    pub fn in_tx(self, tx: &'a mut impl DerefMut<Target = impl Any + Send>) -> InTx<'a, bool> {
        let parcels = self.entry.map(|(_, entry)| vec![Parcel::Waiting(entry)]);
        let output = |made: Vec<bool>| made.contains(&true);
        InTx { sender: self.sender, connection: &mut **tx, parcels, output }
    }
}

impl<'a> IntoFuture for SendingUnique<'a> {
    type Output = Result<bool, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let ((key, entry), store) = (self.entry?, self.sender.gateway.store("`.unique(..)`")?);
            let Some(cause) = self.cause else {
                return Ok(
                    store.change_waiting(entry).await.map_err(Error::of_send)? == Answer::Made
                );
            };
            // The one that waits now may have begun by the time this attempt succeeds, so the
            // command is offered then whatever the answer is.
            cause.pending.hold([Parcel::Waiting(entry)])?;
            Ok(store.change(RecordChange::read(key)).await? == Answer::Absent)
        })
    }
}

brief_debug!(SendingUnique<'a>);

/// Gives a unique message's key back before its handler runs.
pub(crate) struct FreeUniqueKey<S> {
    pub(crate) next: S,
}

impl<S: Step> Step for FreeUniqueKey<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
        let Some(name) = ctx.headers().get(header::UNIQUE) else {
            return Either::Left(self.next.run(ctx));
        };
        Either::Right(Box::pin(async move {
            if let (Ok(store), Ok(_)) = (ctx.store(), Uuid::try_parse(name)) {
                let free = RecordChange::delete(key_of(store, name));
                store
                    .change(free.expecting(owner(ctx.envelope())))
                    .await
                    .map_err(try_again_soon)?;
            }
            self.next.run(ctx).await
        }))
    }
}

fn key_of(store: &StoreHandle, name: &str) -> RecordKey {
    RecordKey::named("unique", store.bus(), name)
}

fn owner(message: &Envelope) -> Version {
    fingerprint(&[message.id().unwrap_or_default()]).as_u128()
}
