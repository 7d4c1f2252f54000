//! From a URL to a transport or a store.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use crate::store::Store;
use crate::transport::Transport;
use crate::{BoxError, Bus, BusBuilder, Command, Error, MemoryStore, MemoryTransport, Outbound};

/// Connects to the broker at `url`: `memory:`, `sqlite://..`, `amqp://..`, `nats://..`,
/// `redis://..` or `postgres://..`.
///
/// Each `memory:` is a new, empty broker. A separate store keeps its scheduled messages under the
/// program's name, or under `NAME` for `memory:NAME`, where the next run finds them. The other
/// brokers need their crate feature.
///
/// ```no_run
/// # async fn connect() -> Result<(), busway::Error> {
/// let bus = busway::connect("amqp://localhost").store("postgres://localhost/shop").await?;
/// # Ok(())
/// # }
/// ```
pub fn connect(url: impl AsRef<str>) -> Connect {
    Connect { url: url.as_ref().to_owned(), store: None, settings: Vec::new() }
}

/// A connection's settings. Await it to get the [`Bus`].
#[must_use = "nothing connects until this is awaited"]
pub struct Connect {
    url: String,
    store: Option<String>,
    settings: Vec<Box<dyn FnOnce(BusBuilder) -> BusBuilder + Send>>,
}

impl Connect {
    /// Uses the store at `url`: `memory:`, `sqlite://..`, `redis://..` or `postgres://..`. Without
    /// this, a broker other than RabbitMQ or NATS is its own store.
    pub fn store(mut self, url: impl AsRef<str>) -> Self {
        self.store = Some(url.as_ref().to_owned());
        self
    }

    /// See [`BusBuilder::route`].
    pub fn route<C: Command>(mut self, endpoint: impl Into<String>) -> Self {
        let endpoint = endpoint.into();
        self.settings.push(Box::new(|bus| bus.route::<C>(endpoint)));
        self
    }

    /// See [`BusBuilder::on_send`].
    pub fn on_send(
        mut self,
        layer: impl Fn(&mut Outbound<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.settings.push(Box::new(|bus| bus.on_send(layer)));
        self
    }

    /// See [`BusBuilder::propagate`].
    pub fn propagate(mut self, header: impl Into<String>) -> Self {
        let header = header.into();
        self.settings.push(Box::new(|bus| bus.propagate(header)));
        self
    }

    /// See [`BusBuilder::packing`].
    pub fn packing(mut self) -> Self {
        self.settings.push(Box::new(BusBuilder::packing));
        self
    }

    /// See [`BusBuilder::history`].
    pub fn history(mut self, retention: Duration) -> Self {
        self.settings.push(Box::new(move |bus| bus.history(retention)));
        self
    }

    /// See [`BusBuilder::history_with_bodies`].
    pub fn history_with_bodies(mut self, retention: Duration) -> Self {
        self.settings.push(Box::new(move |bus| bus.history_with_bodies(retention)));
        self
    }

    /// See [`BusBuilder::version`].
    pub fn version(mut self, version: impl Into<String>) -> Self {
        let version = version.into();
        self.settings.push(Box::new(|bus| bus.version(version)));
        self
    }

    /// See [`BusBuilder::verify_only`].
    pub fn verify_only(mut self) -> Self {
        self.settings.push(Box::new(BusBuilder::verify_only));
        self
    }
}

impl IntoFuture for Connect {
    type Output = Result<Bus, Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let mut bus = Bus::builder(open_transport(&self.url).await?);
            // The broker's own store shares its connections.
            if let Some(store) = self.store.filter(|store| store.trim() != self.url.trim()) {
                bus = bus.store(open_store(&store).await?);
                if let Some(url) = without_passwords(store.trim()) {
                    bus = bus.store_is_at(url);
                }
            }
            self.settings.into_iter().fold(bus, |bus, setting| setting(bus)).await
        })
    }
}

impl fmt::Debug for Connect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connect").finish_non_exhaustive()
    }
}

/// Connects to the broker at `url` and creates nothing, for [`Bus::builder`].
pub async fn open_transport(url: &str) -> Result<Arc<dyn Transport>, Error> {
    let (server, url) = Server::of("broker", url)?;
    match server {
        Server::Memory => Ok(Arc::new(MemoryTransport::named(memory_name(&url)))),
        #[cfg(feature = "amqp")]
        Server::RabbitMq => Ok(Arc::new(busway_amqp::AmqpTransport::connect(url).await?)),
        #[cfg(not(feature = "amqp"))]
        Server::RabbitMq => Err(needs_feature("amqp")),
        #[cfg(feature = "redis")]
        Server::Redis => Ok(Arc::new(busway_redis::RedisTransport::connect(&url).await?)),
        #[cfg(not(feature = "redis"))]
        Server::Redis => Err(needs_feature("redis")),
        #[cfg(feature = "pgmq")]
        Server::Postgres => Ok(Arc::new(busway_pgmq::PgmqTransport::connect(&url).await?)),
        #[cfg(not(feature = "pgmq"))]
        Server::Postgres => Err(needs_feature("pgmq")),
        #[cfg(feature = "sqlite")]
        Server::Sqlite => Ok(Arc::new(busway_sqlite::SqliteTransport::connect(&url).await?)),
        #[cfg(not(feature = "sqlite"))]
        Server::Sqlite => Err(needs_feature("sqlite")),
        #[cfg(feature = "nats")]
        Server::Nats => Ok(Arc::new(busway_nats::NatsTransport::connect(&url).await?)),
        #[cfg(not(feature = "nats"))]
        Server::Nats => Err(needs_feature("nats")),
    }
}

/// Connects to the store at `url` and creates nothing, for [`BusBuilder::store`].
pub async fn open_store(url: &str) -> Result<Arc<dyn Store>, Error> {
    let (server, _url) = Server::of("store", url)?;
    match server {
        Server::Memory => Ok(Arc::new(MemoryStore::new())),
        Server::RabbitMq => Err(is_no_store("RabbitMQ")),
        Server::Nats => Err(is_no_store("NATS")),
        #[cfg(feature = "redis")]
        Server::Redis => Ok(Arc::new(busway_redis::RedisStore::connect(&_url).await?)),
        #[cfg(not(feature = "redis"))]
        Server::Redis => Err(needs_feature("redis")),
        #[cfg(feature = "postgres")]
        Server::Postgres => Ok(Arc::new(busway_postgres::PostgresStore::connect(&_url).await?)),
        #[cfg(not(feature = "postgres"))]
        Server::Postgres => Err(needs_feature("postgres")),
        #[cfg(feature = "sqlite")]
        Server::Sqlite => Ok(Arc::new(busway_sqlite::SqliteStore::connect(&_url).await?)),
        #[cfg(not(feature = "sqlite"))]
        Server::Sqlite => Err(needs_feature("sqlite")),
    }
}

/// A URL that a store has accepted, fit to be shown. `memory:` has nothing to show.
fn without_passwords(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://").filter(|it| !it.0.eq_ignore_ascii_case("memory"))?;
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    // An `@` in the query could also be one that ends a login with an unescaped `?` in it.
    if query.contains('@') {
        return None;
    }
    let place = match place.rsplit_once('@').filter(|_| !place.starts_with('/')) {
        Some((login, hosts)) => format!("{}@{hosts}", login.split(':').next().unwrap_or_default()),
        None => place.to_owned(),
    };
    let is_safe = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or_default().to_lowercase();
        !name.is_empty() && !name.contains("pass") && !name.contains('%')
    };
    let query = Vec::from_iter(query.split('&').filter(is_safe)).join("&");
    let shown = format!("{scheme}://{}?{query}", place.trim_start_matches('@'));
    Some(shown.trim_end_matches('?').to_owned())
}

/// What follows `memory:`, or else the name of the running program.
fn memory_name(url: &str) -> String {
    match url.trim_start_matches("memory:").trim_start_matches('/') {
        "" => {
            let program = std::env::current_exe().unwrap_or_default();
            program.file_stem().unwrap_or_default().to_string_lossy().into_owned()
        }
        name => name.to_owned(),
    }
}

enum Server {
    Memory,
    RabbitMq,
    Redis,
    Postgres,
    Sqlite,
    Nats,
}

impl Server {
    /// The server that a URL names, and the URL trimmed and with its scheme in lower case.
    fn of(whose: &str, url: &str) -> Result<(Self, String), Error> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or((url.trim(), ""));
        let scheme = scheme.to_ascii_lowercase();
        let server = match scheme.as_str() {
            "memory" => Self::Memory,
            "amqp" | "amqps" => Self::RabbitMq,
            "postgres" | "postgresql" => Self::Postgres,
            "sqlite" => Self::Sqlite,
            "nats" | "tls" => Self::Nats,
            "unix" => Self::Redis,
            redis if redis.starts_with("redis") || redis.starts_with("valkey") => Self::Redis,
            // The URL is not quoted, since any part of one that we cannot read may be a password.
            _ => {
                let fault = match scheme.chars().next() {
                    None => "is empty: it ",
                    Some('"' | '\'') => "is in quotation marks: it ",
                    Some(_) => "",
                };
                let schemes =
                    "`memory:`, `sqlite://`, `amqp://`, `nats://`, `redis://` or `postgres://`";
                return Err(Error::Url(format!(
                    "the {whose}'s URL {fault}must begin with {schemes}"
                )));
            }
        };
        Ok((server, format!("{scheme}:{rest}")))
    }
}

fn is_no_store(broker: &str) -> Error {
    Error::Url(format!("{broker} cannot be a store: use Redis, PostgreSQL or SQLite"))
}

#[allow(dead_code, reason = "unused when every feature is on")]
fn needs_feature(feature: &str) -> Error {
    Error::Url(format!(
        "this URL needs a crate feature: run `cargo add busway --features {feature}`"
    ))
}

#[cfg(test)]
mod tests {
    use super::without_passwords;

    #[test]
    fn no_password_is_left_in_a_stores_url() {
        for (url, shown) in [
            ("postgres://shop:s@cret@db:5432/shop", Some("postgres://shop@db:5432/shop")),
            (
                "postgres://db/shop?password=x&sslmode=require",
                Some("postgres://db/shop?sslmode=require"),
            ),
            ("redis+sentinel://:x@a,b/main?sentinel_password=y", Some("redis+sentinel://a,b/main")),
            ("sqlite:///data/me@home/bus.db", Some("sqlite:///data/me@home/bus.db")),
            ("postgres://shop:s?cret@db/shop", None),
            ("memory:", None),
        ] {
            assert_eq!(without_passwords(url).as_deref(), shown);
        }
    }
}
