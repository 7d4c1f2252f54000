use std::sync::Arc;

use busway::observer::{Ending, Report};
use busway::postgres::PostgresStore;
use busway::sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use busway::sqlx::{AssertSqlSafe, PgPool, Postgres, Row, Transaction};
use busway::transport::Transport;
use busway::{BusBuilder, Message};
use busway_test::conformance::{Fixtures, Paired, SetUp, TransportFixture};

use super::pooler::Pooler;
use super::prelude::*;
use crate::memory::Memory;
use crate::pgmq::Database;

const EFFECTS: &str =
    "CREATE TABLE effects (number int CHECK (number >= 0), xid xid8 DEFAULT pg_current_xact_id())";

/// A fresh broker and store, and a record of what the inbox has handled.
pub(crate) struct Rig {
    /// `None` for pgmq in the store's database.
    broker: Option<Arc<dyn TransportFixture>>,
    /// The store's URL and the application's pool. `None` for the memory store.
    database: Option<(String, PgPool)>,
    behind_pooler: bool,
    pub(crate) fixtures: Fixtures,
    /// Each [`Note`] and [`News`], with the time that it came.
    pub(crate) arrivals: Log<(i32, SystemTime)>,
    /// How each attempt at any other message ended. Postponed ones are left out.
    pub(crate) ends: Log<End>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum End {
    Handled,
    Skipped,
    Duplicate,
    Retried(String),
    Dead(String),
}

impl<B: TransportFixture> SetUp<Paired<B, Database>> for Rig {
    async fn set_up(fixtures: Fixtures) -> Result<Self, BoxError> {
        let broker = fixtures.create::<B>().await?;
        let url = fixtures.create::<Database>().await?.url();
        Self::new(fixtures, Some(broker)).with_database(url).await
    }
}

impl SetUp<Database> for Rig {
    async fn set_up(fixtures: Fixtures) -> Result<Self, BoxError> {
        let url = fixtures.create::<Database>().await?.url();
        Self::new(fixtures, None).with_database(url).await
    }
}

impl SetUp<Pooler> for Rig {
    async fn set_up(fixtures: Fixtures) -> Result<Self, BoxError> {
        let url = fixtures.create::<Pooler>().await?.start()?;
        Self { behind_pooler: true, ..Self::new(fixtures, None) }.with_database(url).await
    }
}

impl SetUp<Memory> for Rig {
    async fn set_up(fixtures: Fixtures) -> Result<Self, BoxError> {
        let broker = fixtures.create::<Memory>().await?;
        Ok(Self::new(fixtures, Some(broker)))
    }
}

/// A bus with whatever store its broker has.
pub(crate) struct OwnStore(pub(crate) Bus);

impl<B: TransportFixture> SetUp<B> for OwnStore {
    async fn set_up(fixtures: Fixtures) -> Result<Self, BoxError> {
        Ok(Self(Bus::builder(fixtures.create::<B>().await?.connect().await?).await?))
    }
}

impl Rig {
    fn new(fixtures: Fixtures, broker: Option<Arc<dyn TransportFixture>>) -> Self {
        let (arrivals, ends) = (Log::new(), Log::new());
        Self { broker, database: None, behind_pooler: false, fixtures, arrivals, ends }
    }

    async fn with_database(mut self, url: String) -> Result<Self, BoxError> {
        let pool = pool(&url, 4)?;
        self.database = Some((url, pool));
        self.run(EFFECTS).await?;
        Ok(self)
    }

    fn database(&self) -> Result<&(String, PgPool), BoxError> {
        Ok(self.database.as_ref().ok_or("this scenario needs a PostgreSQL store")?)
    }

    /// Whether what a transaction sends waits in the store for the relay.
    pub(crate) fn relays(&self) -> bool {
        self.broker.is_some()
    }

    pub(crate) async fn transport(&self) -> Result<Arc<dyn Transport>, BoxError> {
        match &self.broker {
            Some(broker) => broker.connect().await,
            None => Ok(busway::open_transport(&self.database()?.0).await?),
        }
    }

    /// A new pool on the store's database.
    pub(crate) fn pool(&self, size: u32) -> Result<PgPool, BoxError> {
        pool(&self.database()?.0, size)
    }

    /// With connections of its own, as another process has.
    pub(crate) async fn builder(&self) -> Result<BusBuilder, BoxError> {
        let ends = self.ends.clone();
        let builder = Bus::builder(self.transport().await?)
            .observer(move |report| End::of(report).into_iter().for_each(|end| ends.push(end)));
        Ok(match &self.database {
            Some((url, _)) if self.relays() => builder.store(PostgresStore::connect(url).await?),
            _ => builder,
        })
    }

    pub(crate) async fn bus(&self) -> Result<Bus, BoxError> {
        Ok(self.builder().await?.await?)
    }

    pub(crate) async fn bus_on_pool(&self, pool: &PgPool) -> Result<Bus, BoxError> {
        Ok(self.builder().await?.store(PostgresStore::from_pool(pool.clone())).await?)
    }

    /// A worker with a bus of its own.
    pub(crate) async fn start(&self, endpoint: Endpoint) -> Result<(Bus, Worker), BoxError> {
        let bus = self.bus().await?;
        let worker = bus.start(endpoint).await?;
        Ok((bus, worker))
    }

    /// It has no ladder, and its poll never comes, so a scenario fails if a signal is missed.
    pub(crate) fn inbox(&self) -> Endpoint {
        type Arrivals = State<Log<(i32, SystemTime)>>;
        let inbox = Endpoint::new(INBOX)
            .retry(Ladder::none())
            .state(self.arrivals.clone())
            .handle(async |note: Note, log: Arrivals| log.push((note.0, SystemTime::now())))
            .handle(async |news: News, log: Arrivals| log.push((news.0, SystemTime::now())));
        if self.behind_pooler { inbox } else { inbox.poll(AN_HOUR) }
    }

    /// Waits for `count` notes and news, watches that no more follow, and gives them lowest first.
    pub(crate) async fn told(&self, count: usize) -> Result<Vec<i32>, BoxError> {
        let mut numbers = Vec::from_iter(self.arrivals.exactly(count).await?.iter().map(|a| a.0));
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Sends a command, and says how the next attempt ended.
    pub(crate) async fn ask(&self, bus: &Bus, command: impl Command) -> Result<End, BoxError> {
        let before = self.ends.all().len();
        bus.send(command).await?;
        Ok(self.ends.at_least(before + 1).await?.swap_remove(before))
    }

    pub(crate) fn ended(&self, how: &End) -> usize {
        self.ends.all().iter().filter(|end| *end == how).count()
    }

    /// Begins a transaction of the application's own.
    pub(crate) async fn begin(&self) -> Result<Transaction<'static, Postgres>, BoxError> {
        Ok(self.database()?.1.begin().await?)
    }

    /// Runs SQL, and gives the first column as integers.
    pub(crate) async fn run(&self, sql: &str) -> Result<Vec<i32>, BoxError> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&self.database()?.1).await?;
        Ok(rows.iter().map(|row| row.try_get_unchecked(0)).collect::<Result<_, _>>()?)
    }

    pub(crate) async fn count(&self, from: &str) -> Result<i32, BoxError> {
        Ok(self.run(&format!("SELECT count(*) FROM {from}")).await?[0])
    }

    /// The numbers that have been written and committed, lowest first.
    pub(crate) async fn effects(&self) -> Result<Vec<i32>, BoxError> {
        self.run("SELECT number FROM effects ORDER BY number").await
    }
}

fn pool(url: &str, size: u32) -> Result<PgPool, BoxError> {
    // PgBouncer turns away a client that sets this.
    let options = url.parse::<PgConnectOptions>()?.extra_float_digits(None);
    Ok(PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(PATIENCE)
        .connect_lazy_with(options))
}

impl End {
    fn of(report: Report<'_>) -> Option<Self> {
        if [Note::NAME, News::NAME].contains(&report.envelope.headers.get(header::TYPE)?) {
            return None;
        }
        match report.ending {
            Ending::Handled => Some(Self::Handled),
            Ending::Skipped => Some(Self::Skipped),
            Ending::Duplicate => Some(Self::Duplicate),
            Ending::Retried { error, .. } => Some(Self::Retried(error.to_owned())),
            Ending::Dead { error, .. } => Some(Self::Dead(error.to_owned())),
            _ => None,
        }
    }

    pub(crate) fn is_dead_of(&self, cause: &str) -> bool {
        matches!(self, Self::Dead(error) if error.contains(cause))
    }
}
