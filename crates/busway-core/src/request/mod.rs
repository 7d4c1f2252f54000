//! The caller's side of request and reply.

mod inbox;
pub(crate) mod reply;

use std::fmt::Display;
use std::marker::PhantomData;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::envelope::{DeadReason, Envelope, Priority, header};
use crate::error::Error;
use crate::message::Command;
use crate::send::{Commands, Sender, Sending};

pub(crate) use inbox::Replies;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// A command whose reply is awaited. Nothing leaves until then.
///
/// It is stored, retried and dead-lettered like any command, whether or not its caller still waits.
///
/// ```
/// # use busway::prelude::*;
/// #[derive(Serialize, Deserialize, Command)]
/// #[message(reply = u64)]
/// struct Quote { items: u64 }
///
/// async fn quote(cmd: Quote) -> u64 { cmd.items * 250 }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// # let bus = busway::connect("memory:").await?;
/// let worker = bus.start(Endpoint::new("pricing").handle(quote)).await?;
/// assert_eq!(bus.request(Quote { items: 4 }).await?, 1000);
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing is sent until this is awaited"]
pub struct Requesting<'a, C> {
    sender: &'a Sender,
    replies: &'a Replies,
    sending: Sending<'a, Commands>,
    timeout: Duration,
    command: PhantomData<fn(C)>,
}

impl<'a, C: Command> Requesting<'a, C> {
    pub(crate) fn new(
        sender: &'a Sender,
        replies: &'a Replies,
        sending: Sending<'a, Commands>,
    ) -> Self {
        Self { sender, replies, sending, timeout: DEFAULT_TIMEOUT, command: PhantomData }
    }

    /// How long to wait for the reply. The default is 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// See [`Sending::to`].
    pub fn to(self, endpoint: impl AsRef<str>) -> Self {
        Self { sending: self.sending.to(endpoint), ..self }
    }

    /// See [`Sending::priority`].
    pub fn priority(self, priority: Priority) -> Self {
        Self { sending: self.sending.priority(priority), ..self }
    }

    /// See [`Sending::header`].
    pub fn header(self, name: impl AsRef<str>, value: impl Display) -> Self {
        Self { sending: self.sending.header(name, value), ..self }
    }

    /// See [`Sending::partition_key`].
    pub fn partition_key(self, key: impl Display) -> Self {
        Self { sending: self.sending.partition_key(key), ..self }
    }

    /// See [`Sending::idempotency_key`]. A repeat is answered with [`Error::RequestSkipped`].
    pub fn idempotency_key(self, key: impl Display) -> Self {
        Self { sending: self.sending.idempotency_key(key), ..self }
    }

    /// See [`Sending::expires_in`].
    pub fn expires_in(self, life: Duration) -> Self {
        Self { sending: self.sending.expires_in(life), ..self }
    }
}

impl<'a, C: Command> IntoFuture for Requesting<'a, C> {
    type Output = Result<C::Reply, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { sender, replies, sending, timeout, .. } = self;
        let exchange = async move {
            let id = sender.gateway.clock.new_id();
            let mut expected = replies.expect(id).await?;
            sending.header(header::ID, id).header(header::REPLY_TO, expected.address).await?;
            Ok::<_, Error>(expected.reply().await)
        };
        Box::pin(async move {
            let timed_out = |_| Error::RequestTimedOut { message_type: C::NAME, timeout };
            read::<C>(&tokio::time::timeout(timeout, exchange).await.map_err(timed_out)??)
        })
    }
}

fn read<C: Command>(reply: &Envelope) -> Result<C::Reply, Error> {
    let message_type = C::NAME;
    let failed = |reason, error: String| Error::RequestFailed { message_type, reason, error };
    match reply.message_type() {
        Some(header::reply::SKIPPED) => Err(Error::RequestSkipped { message_type }),
        Some(header::reply::FAILED) => Err(failed(
            (reply.headers.get(header::DEAD_REASON).and_then(DeadReason::parse))
                .unwrap_or(DeadReason::Failed),
            reply.headers.get(header::ERROR).unwrap_or_default().to_owned(),
        )),
        _ => serde_json::from_slice(&reply.body).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            let reply = std::any::type_name::<C::Reply>();
            let error = format!("it was handled, but the reply is no `{reply}` at {line}:{column}");
            failed(DeadReason::WrongShape, error)
        }),
    }
}

brief_debug!(Requesting<'a, C>, |it| timeout = it.timeout);
