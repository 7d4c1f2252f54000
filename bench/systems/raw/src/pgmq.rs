//! One statement a batch in each direction, or a transaction around the handler.

use std::sync::LazyLock;
use std::time::Duration;

use harness::{Result, async_trait, job};
use sqlx::{Connection, PgConnection};
use tokio::sync::Mutex;

use crate::{BATCHES_IN_FLIGHT, Broker, entry};

// These go to the queue's table, which is faster than through pgmq's functions.
static READ: LazyLock<String> = LazyLock::new(|| on_queue(include_str!("read.sql")));
static DELETE: LazyLock<String> =
    LazyLock::new(|| on_queue("DELETE FROM {table} WHERE msg_id = ANY ($1)"));
static SEND: LazyLock<String> = LazyLock::new(|| {
    on_queue("INSERT INTO {table} (vt, message) SELECT now(), unnest($1::text[])::jsonb")
});

const MARK: &str = "INSERT INTO marks SELECT unnest($1::bigint[]) ON CONFLICT DO NOTHING";
const EFFECT: &str = "INSERT INTO effects SELECT unnest($1::bigint[])";

/// Connections are held, which saves a pool's two pings a query.
pub struct Pgmq(Mutex<Vec<PgConnection>>);

#[derive(Clone, Copy)]
struct Reading {
    connections: usize,
    read: i32,
    /// How many messages share a transaction, if the handler runs in one.
    transaction: Option<usize>,
}

impl Reading {
    fn of_job() -> Self {
        match job().variant.as_str() {
            "tx" => Self { connections: 10, read: 64, transaction: Some(1) },
            "tx-batch" => Self { connections: 4, read: 256, transaction: Some(64) },
            _ => Self { connections: 2, read: 512, transaction: None },
        }
    }
}

impl Pgmq {
    pub async fn connect() -> Result<Self> {
        let mut connections = Vec::new();
        for _ in 0..Reading::of_job().connections.max(BATCHES_IN_FLIGHT) {
            connections.push(PgConnection::connect(&job().url).await?);
        }
        let first = &mut connections[0];
        sqlx::query("SELECT pgmq.create($1)").bind(&job().queue).execute(&mut *first).await?;
        sqlx::raw_sql(include_str!("tables.sql")).execute(first).await?;
        Ok(Self(Mutex::new(connections)))
    }
}

#[async_trait]
impl Broker for Pgmq {
    async fn store(&self, entries: Vec<String>) -> Result<()> {
        let mut connection = self.0.lock().await.pop().expect("one for each batch in flight");
        sqlx::query(SEND.as_str()).bind(entries).execute(&mut connection).await?;
        self.0.lock().await.push(connection);
        Ok(())
    }

    async fn consume(&self) -> Result<()> {
        for connection in self.0.lock().await.drain(..) {
            harness::spawn(read(connection, Reading::of_job()));
        }
        Ok(())
    }
}

async fn read(mut connection: PgConnection, reading: Reading) -> Result<()> {
    loop {
        let query = sqlx::query_as(READ.as_str()).bind(reading.read);
        let rows: Vec<(i64, String)> = query.fetch_all(&mut connection).await?;
        if rows.is_empty() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        } else if let Some(size) = reading.transaction {
            for rows in rows.chunks(size) {
                let mut transaction = connection.begin().await?;
                settle(&mut transaction, rows, &[MARK, EFFECT]).await?;
                transaction.commit().await?;
            }
        } else {
            settle(&mut connection, &rows, &[]).await?;
        }
    }
}

async fn settle(
    connection: &mut PgConnection,
    rows: &[(i64, String)],
    writes: &[&'static str],
) -> Result<()> {
    let ids: Vec<i64> = rows.iter().map(|(id, _)| *id).collect();
    for (_, body) in rows {
        entry::handle(body.as_bytes()).await?;
    }
    for &write in writes {
        sqlx::query(write).bind(&ids).execute(&mut *connection).await?;
    }
    sqlx::query(DELETE.as_str()).bind(&ids).execute(connection).await?;
    Ok(())
}

fn on_queue(statement: &str) -> String {
    statement.replace("{table}", &format!("pgmq.q_{}", job().queue))
}
