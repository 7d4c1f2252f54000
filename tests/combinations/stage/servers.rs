//! Where a case runs. On a real server it has a virtual host, a prefix or a database to itself.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use busway::redis::redis::{self, Commands};
use busway::sqlx::{self, AssertSqlSafe, Connection, PgConnection, Row};
use busway::store::Store;
use busway::transport::Transport;
use busway::{BoxError, Clock, MemoryTransport};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Servers {
    /// The memory broker and store, on a virtual clock.
    Simulated,
    /// A server that is both is the broker's own store.
    Real { broker: Server, store: Server },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Server {
    RabbitMq,
    Redis,
    Postgres,
}

/// The broker and the store of one run.
#[derive(Clone)]
pub(super) enum Site {
    Simulated(MemoryTransport),
    /// The broker, and then the store if that is another server.
    Real(Vec<Space>),
}

/// A part of a server that one run has to itself.
#[derive(Clone)]
pub(super) struct Space {
    server: Server,
    root: Url,
    name: String,
}

impl Servers {
    pub(super) fn has_transactions(self) -> bool {
        matches!(self, Self::Simulated | Self::Real { store: Server::Postgres, .. })
    }

    pub(super) async fn create(self, seed: u64) -> Result<Site, BoxError> {
        let Self::Real { broker, store } = self else {
            let clock = Clock::seeded(UNIX_EPOCH + Duration::from_hours(500_000), seed);
            return Ok(Site::Simulated(MemoryTransport::with_clock(clock)));
        };
        let mut spaces = vec![Space::create(broker).await?];
        if store != broker {
            spaces.push(Space::create(store).await?);
        }
        Ok(Site::Real(spaces))
    }
}

impl Site {
    pub(super) fn is_simulated(&self) -> bool {
        matches!(self, Self::Simulated(_))
    }

    pub(super) async fn connect(&self) -> Result<(Arc<dyn Transport>, Arc<dyn Store>), BoxError> {
        let transport: Arc<dyn Transport> = match self {
            Self::Simulated(broker) => Arc::new(broker.clone()),
            Self::Real(spaces) => busway::open_transport(spaces[0].url().as_str()).await?,
        };
        let store = match self.spaces().get(1) {
            Some(space) => busway::open_store(space.url().as_str()).await?,
            None => transport.store().ok_or("the broker is no store")?,
        };
        Ok((transport, store))
    }

    pub(super) fn passwords(&self) -> Vec<String> {
        self.spaces().iter().filter_map(|space| Some(space.root.password()?.to_owned())).collect()
    }

    /// The rows that handlers have committed, if they are in PostgreSQL.
    pub(super) async fn rows(&self) -> Result<Option<Vec<usize>>, BoxError> {
        let database = self.spaces().iter().find(|space| space.server == Server::Postgres);
        let Some(database) = database else { return Ok(None) };
        let rows = run_sql(&database.url(), "SELECT call FROM calls".to_owned()).await?;
        Ok(Some(rows.iter().map(|row| row.get::<i64, _>(0) as usize).collect()))
    }

    pub(super) async fn destroy(&self) -> Result<(), BoxError> {
        for space in self.spaces() {
            space.destroy().await?;
        }
        Ok(())
    }

    fn spaces(&self) -> &[Space] {
        if let Self::Real(spaces) = self { spaces } else { &[] }
    }
}

impl Space {
    async fn create(server: Server) -> Result<Self, BoxError> {
        let variable = match server {
            Server::RabbitMq => "AMQP_URL",
            Server::Redis => "REDIS_URL",
            Server::Postgres => "DATABASE_URL",
        };
        let hint = |_| format!("{variable} is not set: run `eval \"$(scripts/brokers up)\"`");
        let root = std::env::var(variable).map_err(hint)?.parse()?;
        let space =
            Self { server, root, name: format!("case_{}", Clock::system().new_id().simple()) };
        match server {
            Server::RabbitMq => _ = ureq::put(space.vhost_api()).send_empty()?,
            Server::Redis => {}
            Server::Postgres => {
                run_sql(&space.root, format!("CREATE DATABASE {}", space.name)).await?;
                run_sql(&space.url(), "CREATE TABLE calls (call bigint)".to_owned()).await?;
            }
        }
        Ok(space)
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        let Self { server, root, name } = self;
        match server {
            Server::RabbitMq => _ = ureq::delete(self.vhost_api()).call()?,
            Server::Redis => {
                let mut client = redis::Client::open(root.as_str())?.get_connection()?;
                let keys: Vec<Vec<u8>> = client.keys(format!("{name}:*"))?;
                keys.iter().try_for_each(|key| client.unlink::<_, ()>(key))?;
            }
            Server::Postgres => {
                _ = run_sql(root, format!("DROP DATABASE {name} WITH (FORCE)")).await?
            }
        }
        Ok(())
    }

    fn url(&self) -> Url {
        let mut url = self.root.clone();
        match self.server {
            Server::Redis => _ = url.query_pairs_mut().append_pair("prefix", &self.name),
            Server::RabbitMq | Server::Postgres => url.set_path(&self.name),
        }
        url
    }

    /// The management API's port is the AMQP port + 10000.
    fn vhost_api(&self) -> String {
        let Self { root, name, .. } = self;
        let login = &root[url::Position::BeforeUsername..url::Position::AfterHost];
        format!("http://{login}:{}/api/vhosts/{name}", root.port().unwrap_or(5672) + 10_000)
    }
}

async fn run_sql(url: &Url, sql: String) -> Result<Vec<sqlx::postgres::PgRow>, BoxError> {
    let mut connection = PgConnection::connect(url.as_str()).await?;
    let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
    connection.close().await?;
    Ok(rows)
}
