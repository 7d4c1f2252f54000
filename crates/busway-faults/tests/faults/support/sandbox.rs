use anyhow::{Context, Result};
use busway_faults::script::MAIN;
use busway_faults::{Broker, JetStream};
use redis::Commands;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use url::Url;

/// A virtual host, a key prefix or a database that one test has to itself, and may vandalise.
pub(crate) struct Sandbox {
    broker: Broker,
    server: Url,
    name: String,
}

/// Where the copy of a failed message goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Retries,
    DeadLetters,
}

impl Sandbox {
    pub(crate) fn on_shared(broker: Broker) -> Result<Self> {
        let variable = match broker {
            Broker::RabbitMq => "AMQP_URL",
            Broker::Redis => "REDIS_URL",
            Broker::Pgmq => "DATABASE_URL",
            Broker::Nats => "NATS_URL",
        };
        Self::on(broker, &std::env::var(variable).context(variable)?)
    }

    pub(super) fn on(broker: Broker, server: &str) -> Result<Self> {
        let name = format!("faults{:016x}", fastrand::u64(..));
        let sandbox = Self { broker, server: server.parse()?, name };
        match broker {
            Broker::RabbitMq => _ = ureq::put(sandbox.api("vhosts")).send_empty()?,
            Broker::Redis | Broker::Nats => {}
            Broker::Pgmq => sql(server, format!("CREATE DATABASE {}", sandbox.name))?,
        }
        Ok(sandbox)
    }

    pub(crate) fn url(&self) -> String {
        let mut url = self.server.clone();
        match self.broker {
            Broker::Redis | Broker::Nats => {
                _ = url.query_pairs_mut().append_pair("prefix", &self.name)
            }
            Broker::RabbitMq | Broker::Pgmq => url.set_path(&self.name),
        }
        url.into()
    }

    pub(crate) fn delete_main_queue(&self) -> Result<()> {
        match self.broker {
            Broker::RabbitMq => {
                _ = ureq::delete(format!("{}/{MAIN}", self.api("queues"))).call()?
            }
            Broker::Redis => self.redis()?.del(self.key("queue"))?,
            Broker::Pgmq => sql(&self.url(), format!("SELECT pgmq.drop_queue('{MAIN}')"))?,
            Broker::Nats => {
                let stream = format!("{}_queue_{MAIN}", self.name);
                self.jetstream(async |api| api.delete(&stream).await)?;
            }
        }
        Ok(())
    }

    /// Makes the broker refuse the main endpoint's copies, in a way that Busway cannot mend.
    pub(crate) fn obstruct(&self, target: Target) -> Result<()> {
        match self.broker {
            Broker::RabbitMq => self.permit_writes("^$"),
            Broker::Redis => Ok(self.redis()?.set(self.key_of(target), "in the way")?),
            Broker::Nats => self.limit_size(target, 1),
            Broker::Pgmq => sql(
                &self.url(),
                format!(
                    "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
                     AS $$ BEGIN RAISE 'in the way'; END $$;
                     CREATE TRIGGER refuse BEFORE INSERT ON pgmq.\"q_{MAIN}{}\"
                     FOR EACH ROW EXECUTE FUNCTION refuse()",
                    if matches!(target, Target::DeadLetters) { ".dead" } else { "" }
                ),
            ),
        }
    }

    pub(crate) fn clear(&self, target: Target) -> Result<()> {
        match self.broker {
            Broker::RabbitMq => self.permit_writes(".*"),
            Broker::Redis => Ok(self.redis()?.del(self.key_of(target))?),
            Broker::Nats => self.limit_size(target, -1),
            Broker::Pgmq => sql(&self.url(), "DROP FUNCTION refuse CASCADE".to_owned()),
        }
    }

    pub(crate) fn redis(&self) -> Result<redis::Connection> {
        Ok(redis::Client::open(self.server.as_str())?.get_connection()?)
    }

    fn key(&self, part: &str) -> String {
        format!("{}:{{{MAIN}}}:{part}", self.name)
    }

    fn key_of(&self, target: Target) -> String {
        self.key(if matches!(target, Target::DeadLetters) { "dead" } else { "payloads" })
    }

    fn limit_size(&self, target: Target, bytes: i64) -> Result<()> {
        let part = if matches!(target, Target::DeadLetters) { "dead" } else { "delayed" };
        let stream = format!("{}_{part}", self.name);
        self.jetstream(async |api| api.limit(&stream, "max_msg_size", bytes).await)
    }

    fn jetstream(&self, change: impl AsyncFnOnce(&JetStream) -> Result<()>) -> Result<()> {
        apart(async { change(&JetStream::at(self.server.as_str()).await?).await })
    }

    fn permit_writes(&self, pattern: &str) -> Result<()> {
        let resource = format!("{}/{}", self.api("permissions"), self.server.username());
        let permissions = json!({ "configure": ".*", "read": ".*", "write": pattern });
        ureq::put(resource).content_type("application/json").send(permissions.to_string())?;
        Ok(())
    }

    fn api(&self, resource: &str) -> String {
        let login_and_host = &self.server[url::Position::BeforeUsername..url::Position::AfterHost];
        let port = self.server.port().unwrap_or(5672) + 10_000;
        format!("http://{login_and_host}:{port}/api/{resource}/{}", self.name)
    }

    fn remove(&self) -> Result<()> {
        match self.broker {
            Broker::RabbitMq => _ = ureq::delete(self.api("vhosts")).call()?,
            Broker::Redis => {
                let mut redis = self.redis()?;
                let keys: Vec<String> = redis.keys(format!("{}:*", self.name))?;
                keys.into_iter().try_for_each(|key| redis.unlink::<_, ()>(key))?;
            }
            Broker::Pgmq => {
                sql(self.server.as_str(), format!("DROP DATABASE {} WITH (FORCE)", self.name))?;
            }
            Broker::Nats => self.jetstream(async |api| {
                for stream in api.streams(&self.name).await? {
                    api.delete(&stream).await?;
                }
                Ok(())
            })?,
        }
        Ok(())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Err(error) = self.remove() {
            eprintln!("{} could not be removed: {error}", self.name);
        }
    }
}

fn sql(url: &str, statements: String) -> Result<()> {
    apart(async {
        let mut connection = PgConnection::connect(url).await?;
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await?;
        Ok(connection.close().await?)
    })
}

/// Uses a runtime of its own, because a sandbox outlives its scenario's.
fn apart(run: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::task::block_in_place(|| tokio::runtime::Runtime::new()?.block_on(run))
}
