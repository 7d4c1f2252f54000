use std::ops::Range;
use std::time::Duration;

use apalis::prelude::*;
use apalis_sqlite::{Config, SqlitePool, SqliteStorage};
use harness::{Payload, Result, Storage, System, async_trait, chunks, job, payload, sqlite};
use sqlx::sqlite::SqliteConnectOptions;

const BULK_BATCH: u64 = 1000;
const TUNED_BATCH: usize = 1000;

pub struct Peer(SqlitePool);

impl Peer {
    pub async fn connect() -> Result<Self> {
        let options = SqliteConnectOptions::new().filename(sqlite::path()).create_if_missing(true);
        // Its set-up turns `synchronous` off on the pool that it is given, so that pool is not kept.
        let for_set_up = SqlitePool::connect_with(options.clone()).await?;
        SqliteStorage::setup(&for_set_up).await?;
        for_set_up.close().await;
        // Among 64 senders, some wait longer for the lock than sqlx's 5 seconds.
        let options = options.busy_timeout(Duration::from_secs(60));
        let options = options.pragma("synchronous", sqlite::synchronous());
        Ok(Self(SqlitePool::connect_with(options).await?))
    }

    fn backend(&self) -> SqliteStorage<Payload> {
        let config = Config::default().queue(&job().queue);
        SqliteStorage::new(&self.0).with_config(match job().variant.as_str() {
            "tuned" => config.batch_size(TUNED_BATCH).lock_tasks(false),
            _ => config,
        })
    }
}

#[async_trait]
impl System for Peer {
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        let mut backend = self.backend();
        for id in ids {
            backend.push(payload(id)).await?;
        }
        Ok(())
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        let mut backend = self.backend();
        for ids in chunks(ids, BULK_BATCH) {
            backend.push_bulk(ids.map(payload).collect()).await?;
        }
        Ok(())
    }

    async fn start(&self) -> Result<()> {
        let worker = WorkerBuilder::new("bench")
            .backend(self.backend())
            .concurrency(job().load.concurrency)
            .build(crate::handle);
        harness::spawn(async { Ok(worker.run().await?) });
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::FileRows("Jobs WHERE status <> 'Done'".into())
    }
}
