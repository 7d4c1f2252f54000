use std::ops::Range;

use apalis::prelude::*;
use apalis_pgmq::{Config, PGMQueue, PgPool};
use harness::{Payload, Result, Storage, System, async_trait, chunks, job, payload};
use tokio::sync::Mutex;

const BULK_BATCH: u64 = 1000;

pub struct Peer {
    backend: Mutex<PGMQueue<Payload>>,
    /// A fresh clone of the backend creates the queue again, so senders are kept for reuse.
    senders: Mutex<Vec<PGMQueue<Payload>>>,
}

impl Peer {
    pub async fn connect() -> Result<Self> {
        let pool = PgPool::connect(&job().url).await?;
        let config = Config::default().queue(&job().queue);
        PGMQueue::create(&pool, &config).await?;
        let backend = Mutex::new(PGMQueue::new(pool).with_config(config));
        Ok(Self { backend, senders: Mutex::default() })
    }
}

#[async_trait]
impl System for Peer {
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        let kept = self.senders.lock().await.pop();
        let mut sender = match kept {
            Some(sender) => sender,
            None => self.backend.lock().await.clone(),
        };
        for id in ids {
            sender.push(payload(id)).await?;
        }
        self.senders.lock().await.push(sender);
        Ok(())
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        let mut backend = self.backend.lock().await;
        for ids in chunks(ids, BULK_BATCH) {
            backend.push_bulk(ids.map(payload).collect()).await?;
        }
        Ok(())
    }

    async fn start(&self) -> Result<()> {
        let worker = WorkerBuilder::new("bench")
            .backend(self.backend.lock().await.clone())
            .concurrency(job().load.concurrency)
            .build(crate::handle);
        harness::spawn(async { Ok(worker.run().await?) });
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::plain()
    }
}
