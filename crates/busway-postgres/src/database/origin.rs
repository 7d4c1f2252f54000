//! Where a database's connections come from.

use std::sync::atomic::Ordering;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use busway_core::transport::BrokerError;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use tokio::time::timeout;

use super::Database;
use super::connections::session::{Session, Unopened};
use super::target::{self, Target};

/// Busy workers give connections back to a full server within this time.
const WHILE_FULL: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_millis(500))
    .with_total_delay(Some(Duration::from_secs(8)))
    .with_jitter()
    .without_max_times();

#[derive(Clone)]
pub(super) enum Origin {
    Url(Box<Target>),
    /// The application's pool, whose password may be rotated.
    Pool(PgPool),
}

impl Database {
    /// Connects to the database at a `postgres://` URL.
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        let target = Target::of_url(url)?;
        let open = || Box::pin(Session::open(&target));
        let first = open.retry(WHILE_FULL).when(|unopened| unopened.is_full).await?;
        let (address, is_pooled) = (target.address(), first.is_pooled());
        let keeps_options = !is_pooled && !target.names_schema();
        let database = Self::new(Origin::Url(target.fitted(is_pooled)?.into()), address, is_pooled);
        if keeps_options {
            database.0.connections.add(first);
        }
        Ok(database)
    }

    /// The database that `pool` connects to.
    pub fn from_pool(pool: PgPool) -> Self {
        let address = target::address(&pool.connect_options());
        Self::new(Origin::Pool(pool), address, false)
    }

    /// The same database over connections of its own, for use on another runtime.
    pub fn twin(&self) -> Self {
        Self::new(self.0.origin.clone(), self.0.address.clone(), self.is_pooled())
    }

    /// A pool that can connect once, for code that takes nothing but a pool.
    pub async fn pool_of_one(&self) -> Result<PgPool, BrokerError> {
        let target = self.target()?;
        let approach = timeout(target.connect_timeout, target.approach()).await;
        let approach = Unopened::explain(&target, approach)?;
        // Without a cache its statements are unnamed, and so pass through a pooler.
        let options = approach.options.clone().statement_cache_capacity(0);
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .idle_timeout(None)
            // Short, because the pool's own pauses between tries grow with it.
            .acquire_timeout(target.connect_timeout / 2)
            .after_connect(move |_, _| {
                let _lives_as_long_as_the_pool = &approach;
                Box::pin(async { Ok(()) })
            });
        Ok(pool.connect_lazy_with(options))
    }

    /// The application's pool, if it gave one. For separate connections, see [`twin`](Self::twin).
    pub(crate) fn pool(&self) -> Option<&PgPool> {
        match &self.0.origin {
            Origin::Url(_) => None,
            Origin::Pool(pool) => Some(pool),
        }
    }

    /// How many handlers' transactions may be open at once.
    pub(crate) fn transactions(&self) -> usize {
        match &self.0.origin {
            Origin::Url(target) => target.transactions,
            Origin::Pool(pool) => pool.options().get_max_connections() as usize,
        }
    }

    /// Finds out whether the server gives a new connection, and if not, why.
    pub(crate) async fn try_connecting(&self) -> Result<(), BrokerError> {
        Ok(self.open().await.map(drop)?)
    }

    pub(super) async fn open(&self) -> Result<Session, Unopened> {
        let target = self.target().map_err(|error| Unopened { error, is_full: false })?;
        // Boxed, because a handshake is a large future that few calls need.
        let session = Box::pin(Session::open(&target)).await?;
        self.0.pooled.store(session.is_pooled(), Ordering::Relaxed);
        Ok(session)
    }

    fn target(&self) -> Result<Box<Target>, BrokerError> {
        match &self.0.origin {
            Origin::Url(target) => Ok(target.clone()),
            Origin::Pool(pool) => {
                // Bad options are not the request's fault, so the error must not be `Refused`.
                let target = Target::of_pool(&pool.connect_options());
                target.map(Box::new).map_err(BrokerError::unavailable)
            }
        }
    }
}
