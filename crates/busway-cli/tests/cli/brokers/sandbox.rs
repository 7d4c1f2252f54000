use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use busway::Bus;
use busway::postgres::sqlx::{self, AssertSqlSafe, Connection, PgConnection};
use busway_faults::JetStream;
use redis::Commands;
use serde_json::Value;
use tokio::process::Command;
use url::Url;

use crate::support::process::{Ran, busway, run};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Broker {
    RabbitMq,
    Redis,
    Postgres,
    Nats,
    Sqlite,
}

/// A virtual host, a prefix or a database that one test has to itself.
pub(super) struct Sandbox {
    pub(super) broker: Broker,
    pub(super) url: Url,
    server: Url,
    name: String,
}

impl Sandbox {
    fn new(broker: Broker, variable: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let server = Url::parse(&std::env::var(variable).expect(variable)).unwrap();
        let name = format!("cli{}x{}", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let mut url = server.clone();
        match broker {
            Broker::Redis | Broker::Nats => _ = url.query_pairs_mut().append_pair("prefix", &name),
            _ => url.set_path(&name),
        }
        Self { broker, url, server, name }
    }

    pub(super) async fn rabbitmq() -> Self {
        let sandbox = Self::new(Broker::RabbitMq, "AMQP_URL");
        ureq::put(sandbox.management("vhosts")).send_empty().unwrap();
        sandbox
    }

    pub(super) async fn redis() -> Self {
        Self::new(Broker::Redis, "REDIS_URL")
    }

    pub(super) async fn postgres() -> Self {
        let sandbox = Self::new(Broker::Postgres, "DATABASE_URL");
        execute(&sandbox.server, format!("CREATE DATABASE {}", sandbox.name)).await;
        sandbox
    }

    pub(super) async fn nats() -> Self {
        Self::new(Broker::Nats, "NATS_URL")
    }

    pub(super) async fn sqlite() -> Self {
        let name = tempfile::tempdir().unwrap().keep().to_str().unwrap().to_owned();
        let url = Url::parse(&format!("sqlite://{name}/bus.db")).unwrap();
        Self { broker: Broker::Sqlite, server: url.clone(), url, name }
    }

    pub(super) async fn remove(self) {
        match self.broker {
            Broker::RabbitMq => _ = ureq::delete(self.management("vhosts")).call().unwrap(),
            Broker::Redis => {
                let (mut connection, keys) = self.keys();
                keys.iter().for_each(|key| connection.del(key).unwrap());
            }
            Broker::Postgres => {
                execute(&self.server, format!("DROP DATABASE {} WITH (FORCE)", self.name)).await;
            }
            Broker::Nats => {
                let (api, streams) = self.streams().await;
                for stream in streams {
                    api.delete(&stream).await.unwrap();
                }
            }
            Broker::Sqlite => std::fs::remove_dir_all(&self.name).unwrap(),
        }
    }

    /// How many queues, keys, tables or files there are, by the broker's own account.
    pub(super) async fn footprint(&self) -> usize {
        match self.broker {
            Broker::RabbitMq => {
                let queues = ureq::get(self.management("queues")).call().unwrap().into_body();
                serde_json::from_reader::<_, Vec<Value>>(queues.into_reader()).unwrap().len()
            }
            Broker::Redis => self.keys().1.len(),
            Broker::Postgres => execute(&self.url, "SELECT FROM pg_stat_user_tables".into()).await,
            Broker::Nats => self.streams().await.1.len(),
            Broker::Sqlite => {
                // SQLite's log and its index come and go with the last connection.
                let names =
                    std::fs::read_dir(&self.name).unwrap().map(|it| it.unwrap().file_name());
                let names = names.map(|name| name.into_string().unwrap());
                names.filter(|name| !name.ends_with("-wal") && !name.ends_with("-shm")).count()
            }
        }
    }

    pub(super) async fn bus(&self) -> Bus {
        busway::connect(&self.url).await.unwrap()
    }

    pub(super) fn command(&self, arguments: &str) -> Command {
        busway(self.url.as_str(), arguments)
    }

    pub(super) async fn run(&self, arguments: &str) -> Ran {
        run(&mut self.command(arguments)).await
    }

    pub(super) async fn json(&self, arguments: &str) -> Vec<Value> {
        run(self.command(arguments).arg("--json")).await.succeeds().rows()
    }

    fn management(&self, resource: &str) -> String {
        let mut api = self.url.clone();
        api.set_port(api.port().map(|port| port + 10_000)).unwrap();
        format!("http://{}/api/{resource}/{}", api.authority(), self.name)
    }

    async fn streams(&self) -> (JetStream, Vec<String>) {
        let api = JetStream::at(self.server.as_str()).await.unwrap();
        let streams = api.streams(&self.name).await.unwrap();
        (api, streams)
    }

    fn keys(&self) -> (redis::Connection, Vec<String>) {
        let client = redis::Client::open(self.server.as_str()).unwrap();
        let mut connection = client.get_connection().unwrap();
        let keys = connection.keys(format!("{}:*", self.name)).unwrap();
        (connection, keys)
    }
}

/// Gives the number of rows.
async fn execute(database: &Url, sql: String) -> usize {
    let mut connection = PgConnection::connect(database.as_str()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap().len()
}
