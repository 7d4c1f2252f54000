//! A real `Context` for a test that calls a handler itself.

use std::fmt::{self, Display};
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use busway::{
    BoxError, BusBuilder, Command, Context, Endpoint, Event, Extract, Headers, Ladder, Message,
    Next,
};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tower::layer::layer_fn;
use tower::service_fn;

use super::{Flow, Harness};

/// Describes the attempt in which a test wants to call a handler.
///
/// ```
/// # use busway::prelude::*;
/// use busway_test::TestContext;
///
/// #[derive(Serialize, Deserialize, Command)]
/// struct Charge;
///
/// #[derive(Debug, PartialEq, Serialize, Deserialize, Event)]
/// struct Charged { attempt: u32 }
///
/// async fn charge(_: Charge, ctx: Context) -> Result<(), busway::Error> {
///     ctx.publish(Charged { attempt: ctx.attempt() }).await
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// let attempt = TestContext::command(Charge).attempt(3).begin().await;
/// charge(Charge, attempt.context()).await?;
/// assert_eq!(attempt.finish().await.sent::<Charged>(), [Charged { attempt: 3 }]);
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing happens until `begin` is awaited"]
pub struct TestContext<M> {
    message: M,
    send: Sender<M>,
    headers: Headers,
    attempt: u32,
    database: Option<String>,
}

type Sender<M> = for<'a> fn(&'a Harness, M) -> BoxFuture<'a, Result<(), busway::Error>>;

impl<M: Message> TestContext<M> {
    /// The first attempt at this command.
    pub fn command(message: M) -> Self
    where
        M: Command,
    {
        Self::new(message, |bus, message| Box::pin(bus.send(message).into_future()))
    }

    /// The first attempt at this event.
    pub fn event(message: M) -> Self
    where
        M: Event,
    {
        Self::new(message, |bus, message| Box::pin(bus.publish(message).into_future()))
    }

    fn new(message: M, send: Sender<M>) -> Self {
        Self { message, send, headers: Headers::default(), attempt: 1, database: None }
    }

    /// Gives the message a header.
    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        self.headers.push(name, &value.to_string());
        self
    }

    /// Makes it this attempt, counted from 1. The earlier ones have failed.
    pub fn attempt(self, number: u32) -> Self {
        Self { attempt: number, ..self }
    }

    /// Runs its transaction on this database, as [`Harness::start_on`] does.
    pub fn on(self, database_url: impl Into<String>) -> Self {
        Self { database: Some(database_url.into()), ..self }
    }

    /// Begins the attempt.
    pub async fn begin(self) -> Attempt {
        self.begin_with::<Context>().await.0
    }

    /// Begins the attempt, and makes one more of a handler's arguments, such as `Tx`.
    ///
    /// # Panics
    ///
    /// If that argument cannot be made, as `Tx` cannot without a [database](Self::on).
    pub async fn begin_with<X: Extract>(self) -> (Attempt, X) {
        let Self { message, send, headers, attempt, database } = self;
        let ((begin, begun), (end, ended)) = (oneshot::channel(), oneshot::channel::<()>());
        let first = Arc::new(Mutex::new(Some((begin, ended))));
        // The test takes the attempt over in a layer, which unlike a handler owes no reply.
        let take_over = service_fn(move |ctx: Context| {
            let is_early = ctx.attempt() < attempt;
            let first = first.lock().take_if(|_| !is_early);
            let must_fail = is_early && ctx.causation_id().is_none();
            async move {
                if must_fail {
                    return Err("an earlier attempt failed".into());
                }
                // Any later message of this type is one that the handler under test has sent.
                if let Some((begin, ended)) = first {
                    let argument = X::extract(&ctx).await?;
                    _ = begin.send((ctx, argument));
                    ended.await?;
                }
                Ok::<_, BoxError>(())
            }
        });
        let never_called = async |_: M, _: X| pending::<Result<M::Reply, BoxError>>().await;
        let with_headers = |bus: BusBuilder| {
            bus.on_send(move |outbound| {
                if outbound.incoming().is_none() {
                    outbound.headers_mut().merge(&headers);
                }
                Ok(())
            })
        };
        let ladder = Ladder::new(vec![Duration::ZERO; attempt as usize]);
        let endpoint = Endpoint::new("test").retry(ladder).handle(never_called);
        let endpoint = endpoint.layer(layer_fn(move |_: Next| take_over.clone()));
        let harness = match database {
            Some(url) => Harness::start_on_with(&url, with_headers, endpoint).await,
            None => Harness::start_with(with_headers, endpoint).await,
        };
        send(&harness, message).await.unwrap_or_else(|error| panic!("{error}"));
        let (context, argument) = tokio::select! {
            biased;
            Ok(begun) = begun => begun,
            () = harness.until_idle() => panic!("the attempt could not begin"),
        };
        let before = harness.flow().steps.len();
        (Attempt { harness, context, end, before }, argument)
    }
}

impl<M> fmt::Debug for TestContext<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestContext").field("headers", &self.headers).finish_non_exhaustive()
    }
}

/// An attempt that a [`TestContext`] has begun. Dropping it rolls its transaction back.
#[derive(Debug)]
pub struct Attempt {
    harness: Harness,
    context: Context,
    end: oneshot::Sender<()>,
    /// How many steps it took to begin.
    before: usize,
}

impl Attempt {
    /// What to pass to the handler.
    pub fn context(&self) -> Context {
        self.context.clone()
    }

    /// Ends the attempt as a success, which commits its transaction. Gives what it sent, with
    /// delayed messages too.
    pub async fn finish(self) -> Flow {
        _ = self.end.send(());
        self.harness.until_idle().await;
        let steps = self.harness.flow().steps.split_off(self.before);
        Flow { steps, taken_at: Duration::MAX }
    }
}
