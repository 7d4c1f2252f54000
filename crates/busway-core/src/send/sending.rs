use std::any::Any;
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::DerefMut;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;

use super::address::refuse;
use super::{Cause, Draft, InTx, Options, Sender, Sent};
use crate::envelope::{MAX_HEADER_BYTES, Priority, header};
use crate::error::Error;
use crate::gateway::Parcel;

/// A send or a publish, with its options. Nothing leaves until it is awaited.
///
/// From a `Bus`, `Ok` means that the broker has the message. From a handler's `Context` it means
/// that the message will leave if the attempt succeeds.
///
/// ```
/// # use busway::prelude::*;
/// # use std::time::Duration;
/// # #[derive(Serialize, Deserialize, Command)]
/// # struct Remind { order: u64 }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// # let bus = busway::connect("memory:").await?;
/// bus.send(Remind { order: 7 })
///     .to("mail")
///     .after(Duration::from_secs(3600))
///     .schedule_key("remind-7")
///     .await?;
/// assert!(bus.cancel("remind-7").await?);
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing is sent until this is awaited"]
pub struct Sending<'a, Kind, Count = One> {
    pub(crate) sender: &'a Arc<Sender>,
    pub(crate) cause: Option<Cause<'a>>,
    pub(crate) drafts: Result<Count, Error>,
    pub(crate) options: Options,
    kind: PhantomData<Kind>,
}

/// Marks a [`Sending`] of commands.
#[derive(Debug)]
pub struct Commands;

/// The kind of [`Sending`] that can name its endpoint.
#[diagnostic::on_unimplemented(
    message = "an event goes to whoever subscribes, so it cannot be addressed",
    label = "remove this `.to(..)`, or send a command"
)]
pub trait Addressed {}

impl Addressed for Commands {}

/// The kind of [`Sending`] that can have a priority, or be unique.
#[diagnostic::on_unimplemented(
    message = "an event waits in the queue of each subscriber, so it cannot have a priority or be unique",
    label = "remove this, or send a command"
)]
pub trait ToOneQueue {}

impl ToOneQueue for Commands {}

/// Marks a [`Sending`] of events.
#[derive(Debug)]
pub struct Events;

/// Marks a [`Sending`] of one message.
#[derive(Debug)]
pub struct One(pub(crate) Draft);

/// Marks a [`Sending`] of any number of messages. All are checked before any leaves.
#[derive(Debug)]
pub struct Many(pub(crate) Vec<Draft>);

impl From<One> for Many {
    fn from(One(draft): One) -> Self {
        Self(vec![draft])
    }
}

impl Many {
    pub(crate) fn address(
        self,
        sender: &Sender,
        options: &Options,
        cause: Option<&Cause<'_>>,
    ) -> Result<Vec<Parcel>, Error> {
        let shared = [header::ID, header::IDEMPOTENCY_KEY]
            .into_iter()
            .find(|name| options.headers.get(name).is_some());
        if let (Some(name), [first, _, ..]) = (shared, &self.0[..]) {
            let problem =
                format!("one `{name}` header would make all but one of the messages duplicates");
            return Err(refuse(&first.name, cause)(problem));
        }
        Error::collect(self.0.into_iter().map(|mut draft| match draft.options.take() {
            Some(own) => sender.parcel(draft, &options.overlaid(*own), cause),
            None => sender.parcel(draft, options, cause),
        }))
    }
}

impl<'a, Kind, Count> Sending<'a, Kind, Count> {
    pub(crate) fn new(
        sender: &'a Arc<Sender>,
        cause: Option<Cause<'a>>,
        drafts: Result<Count, Error>,
    ) -> Self {
        if let (Err(Error::Invalid { problem, .. }), Some(cause)) = (&drafts, &cause) {
            cause.pending.note_refusal(problem);
        }
        Self { sender, cause, drafts, options: Options::default(), kind: PhantomData }
    }

    /// Sends a command to this endpoint, whatever the routes say.
    pub fn to(mut self, endpoint: impl AsRef<str>) -> Self
    where
        Kind: Addressed,
    {
        self.options.to = Some(endpoint.as_ref().into());
        self
    }

    /// Puts a command ahead of, or behind, the others that wait for its endpoint. A retry or a
    /// replay of it keeps that priority.
    pub fn priority(mut self, priority: Priority) -> Self
    where
        Kind: ToOneQueue,
    {
        self.options.own_headers.set(header::PRIORITY, priority);
        self
    }

    /// Delivers no sooner than `delay` from now, by the broker's clock. The limit is ten years.
    pub fn after(mut self, delay: Duration) -> Self {
        self.options.set_delay(delay);
        self
    }

    /// Delivers no sooner than `time`.
    pub fn at(mut self, time: impl Into<SystemTime>) -> Self {
        self.options.set_time(time.into());
        self
    }

    /// Dead-letters the message if an attempt would begin more than `life` after it fell due.
    pub fn expires_in(mut self, life: Duration) -> Self {
        self.options.expires_in = Some(life);
        self
    }

    /// Sets the key that groups related messages, which handlers find in their headers.
    pub fn partition_key(self, key: impl Display) -> Self {
        self.header(header::PARTITION_KEY, key)
    }

    /// Makes the message part of the conversation that has this correlation id, as if one of its
    /// handlers had sent it.
    pub fn correlation_id(self, id: impl Display) -> Self {
        self.header(header::CORRELATION_ID, id)
    }

    /// Sets a header. The names `type`, `body` and `busway-..` are refused.
    pub fn header(mut self, name: impl AsRef<str>, value: impl Display) -> Self {
        // Past the limit the send is refused, and there is no use in collecting more.
        if self.options.headers.size() <= MAX_HEADER_BYTES {
            self.options.headers.set(name.as_ref(), value);
        }
        self
    }
}

impl<'a, Kind, Count: Into<Many>> Sending<'a, Kind, Count> {
    /// Sends inside the application's own sqlx transaction, which must be on the store's database.
    ///
    /// If that rolls back, nothing was ever sent. If it commits, the message reaches the broker,
    /// within milliseconds as a rule and after a restart at worst. It comes after other options.
    pub fn in_tx(self, tx: &'a mut impl DerefMut<Target = impl Any + Send>) -> InTx<'a, ()> {
        let Self { sender, cause, drafts, options, .. } = self;
        let parcels =
            drafts.and_then(|drafts| drafts.into().address(sender, &options, cause.as_ref()));
        InTx { sender, connection: &mut **tx, parcels, output: drop }
    }
}

impl<Kind> Sending<'_, Kind, One> {
    /// Keeps the message in the store until it is due, where `cancel(key)` can remove it and a
    /// later message with this key replaces it.
    pub fn schedule_key(mut self, key: impl Display) -> Self {
        self.options.schedule_key = Some(key.to_string());
        self
    }

    /// Makes each handler skip the message if it has completed one of this type and key.
    pub fn idempotency_key(self, key: impl Display) -> Self {
        self.header(header::IDEMPOTENCY_KEY, key)
    }

    /// Holds a handler's message until its attempt succeeds, with one of the headers that are Busway's own.
    pub(crate) fn hold_with(mut self, name: &str, value: &str) -> Result<(), Error> {
        self.options.own_headers.push(name, value);
        let parcel = self.sender.parcel(self.drafts?.0, &self.options, self.cause.as_ref())?;
        self.cause.ok_or(Error::AttemptOver)?.pending.hold([parcel])
    }
}

impl<Kind> IntoFuture for Sending<'_, Kind, One> {
    type Output = Result<(), Error>;
    type IntoFuture = Sent;

    fn into_future(self) -> Sent {
        Sent::new(self.sender, self.cause, self.drafts, self.options)
    }
}

impl<'a, Kind> IntoFuture for Sending<'a, Kind, Many> {
    type Output = Result<(), Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { sender, cause, drafts, options, .. } = self;
        Box::pin(async move {
            let parcels = drafts?.address(sender, &options, cause.as_ref())?;
            if let Some(cause) = cause {
                return cause.pending.hold(parcels);
            }
            sender.send_all(parcels).await
        })
    }
}

impl Sender {
    pub(crate) async fn send_all(&self, parcels: Vec<Parcel>) -> Result<(), Error> {
        let total = parcels.len();
        self.gateway.dispatch_all(parcels).await.map_err(|undelivered| Error::PartlySent {
            total,
            failed: undelivered.positions,
            cause: Box::new(Error::of_send(undelivered.cause)),
        })
    }
}

brief_debug!(Sending<'a, Kind, Count>, |it| due = it.options.due);

/// Writes `send`, `publish`, `send_all` and `publish_all` for a type that has a `sending` method.
macro_rules! sending_methods {
    () => {
        /// Sends a command to its one endpoint.
        pub fn send(
            &self,
            command: impl $crate::message::AsCommand,
        ) -> $crate::send::Sending<'_, $crate::send::Commands> {
            self.sending($crate::send::Draft::new(command.as_command()).map($crate::send::One))
        }

        /// Publishes an event to each endpoint that subscribes to it.
        pub fn publish(
            &self,
            event: impl $crate::message::AsEvent,
        ) -> $crate::send::Sending<'_, $crate::send::Events> {
            self.sending($crate::send::Draft::new(event.as_event()).map($crate::send::One))
        }

        /// Sends many commands in few round trips, each with [options](crate::send::Sendable) of its own
        /// if need be. They are not stored as one: see
        /// [`Error::PartlySent`](crate::error::Error::PartlySent).
        pub fn send_all(
            &self,
            commands: impl IntoIterator<Item = impl $crate::send::Sendable<$crate::send::Commands>>,
        ) -> $crate::send::Sending<'_, $crate::send::Commands, $crate::send::Many> {
            let drafts = commands.into_iter().map(|it| Ok(it.into_one()?.0));
            self.sending($crate::error::Error::collect(drafts).map($crate::send::Many))
        }

        /// Publishes many events in few round trips. They are not stored as one: see
        /// [`Error::PartlySent`](crate::error::Error::PartlySent).
        pub fn publish_all(
            &self,
            events: impl IntoIterator<Item = impl $crate::send::Sendable<$crate::send::Events>>,
        ) -> $crate::send::Sending<'_, $crate::send::Events, $crate::send::Many> {
            let drafts = events.into_iter().map(|it| Ok(it.into_one()?.0));
            self.sending($crate::error::Error::collect(drafts).map($crate::send::Many))
        }
    };
}
pub(crate) use sending_methods;
