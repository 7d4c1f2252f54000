use std::sync::Arc;

use busway::Clock;
use busway::store::Store;
use busway::transport::Transport;
use busway::{BoxError, async_trait};

/// A broker or a store that one scenario has to itself, such as a virtual host or a database.
#[async_trait]
pub trait Fixture: Send + Sync + 'static {
    /// Makes an empty one, which shares nothing with any other.
    async fn create() -> Result<Self, BoxError>
    where
        Self: Sized;

    /// Removes it, whether the scenario passed or failed.
    ///
    /// The scenario's runtime has ended by then, so that no worker can declare anything again.
    /// Connections that were opened on that runtime no longer work.
    async fn destroy(&self) -> Result<(), BoxError>;

    /// Whether it follows tokio's clock. The scenarios then pause that clock, and wait no time.
    /// All connections to it must then share one `Clock::tokio()`.
    fn follows_tokio_time() -> bool
    where
        Self: Sized,
    {
        false
    }
}

/// A [`Fixture`] that is a broker.
#[async_trait]
pub trait TransportFixture: Fixture {
    /// Opens a new connection, as another process would.
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError>;

    /// Puts a message into a declared queue with the broker's own client, and with nothing but
    /// the type, if any, and the body.
    async fn send_raw(
        &self,
        queue: &str,
        message_type: Option<&str>,
        body: &[u8],
    ) -> Result<(), BoxError>;

    /// Counts the queues, streams or tables in the broker, the transport's own among them.
    async fn count_queues(&self) -> Result<usize, BoxError>;

    /// Opens a new connection to the store that a bus is to use in place of the transport's own.
    /// [`Paired`] supplies one.
    async fn separate_store(&self) -> Result<Option<Arc<dyn Store>>, BoxError> {
        Ok(None)
    }

    /// Whether its buses pack their messages. [`Packed`] says that they do.
    fn packs(&self) -> bool {
        false
    }
}

/// A [`Fixture`] that is a store.
#[async_trait]
pub trait StoreFixture: Fixture {
    /// Opens a new connection, as another process would.
    async fn connect_store(&self) -> Result<Arc<dyn Store>, BoxError>;

    /// The clock that the store follows.
    fn clock(&self) -> Clock {
        Clock::system()
    }
}

/// The fixture of a broker `B` that is used with a separate store `S`.
#[derive(Debug)]
pub struct Paired<B, S> {
    broker: B,
    store: S,
}

#[async_trait]
impl<B: Fixture, S: Fixture> Fixture for Paired<B, S> {
    async fn create() -> Result<Self, BoxError> {
        let broker = B::create().await?;
        match S::create().await {
            Ok(store) => Ok(Self { broker, store }),
            Err(error) => broker.destroy().await.and(Err(error)),
        }
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        let (broker, store) = tokio::join!(self.broker.destroy(), self.store.destroy());
        broker.and(store)
    }

    fn follows_tokio_time() -> bool {
        B::follows_tokio_time() && S::follows_tokio_time()
    }
}

#[async_trait]
impl<B: TransportFixture, S: StoreFixture> TransportFixture for Paired<B, S> {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        self.broker.connect().await
    }

    async fn send_raw(
        &self,
        queue: &str,
        message_type: Option<&str>,
        body: &[u8],
    ) -> Result<(), BoxError> {
        self.broker.send_raw(queue, message_type, body).await
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        self.broker.count_queues().await
    }

    async fn separate_store(&self) -> Result<Option<Arc<dyn Store>>, BoxError> {
        self.store.connect_store().await.map(Some)
    }
}

/// The fixture `F`, with buses that pack their messages.
#[derive(Debug)]
pub struct Packed<F>(F);

#[async_trait]
impl<F: Fixture> Fixture for Packed<F> {
    async fn create() -> Result<Self, BoxError> {
        F::create().await.map(Self)
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        self.0.destroy().await
    }

    fn follows_tokio_time() -> bool {
        F::follows_tokio_time()
    }
}

#[async_trait]
impl<F: TransportFixture> TransportFixture for Packed<F> {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        self.0.connect().await
    }

    async fn send_raw(&self, to: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        self.0.send_raw(to, kind, body).await
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        self.0.count_queues().await
    }

    async fn separate_store(&self) -> Result<Option<Arc<dyn Store>>, BoxError> {
        self.0.separate_store().await
    }

    fn packs(&self) -> bool {
        true
    }
}
