//! graphile_worker on PostgreSQL.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use graphile_worker::tokio_postgres::TokioPostgresDatabase;
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext,
    WorkerOptions, WorkerUtils,
};
use harness::{Payload, Result, Storage, System, async_trait, chunks, job, payload};
use serde::{Deserialize, Serialize};

/// The size of its own default pool.
const CONNECTIONS: usize = 20;
const BULK_BATCH: u64 = 1000;
const BULK_IN_FLIGHT: usize = 2;

#[derive(Clone, Serialize, Deserialize)]
struct Task(Payload);

impl TaskHandler for Task {
    const IDENTIFIER: &'static str = "task";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        harness::handle(self.0.id).await;
    }
}

struct Peer {
    worker: Arc<Worker>,
    sender: WorkerUtils,
}

#[async_trait]
impl System for Peer {
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        for id in ids {
            self.sender.add_job(Task(payload(id)), JobSpec::default()).await?;
        }
        Ok(())
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        let spec = &JobSpec::default();
        let add = |ids: Range<u64>| async move {
            let jobs: Vec<_> = ids.map(|id| (Task(payload(id)), spec)).collect();
            self.sender.add_jobs(&jobs).await?;
            Ok(())
        };
        stream::iter(chunks(ids, BULK_BATCH))
            .map(Ok)
            .try_for_each_concurrent(BULK_IN_FLIGHT, add)
            .await
    }

    async fn start(&self) -> Result<()> {
        let worker = self.worker.clone();
        harness::spawn(async move { Ok(worker.run().await?) });
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::Rows(vec!["graphile_worker._private_jobs".into()])
    }
}

async fn connect() -> Result<Arc<dyn System>> {
    let options = WorkerOptions::default()
        .concurrency(job().load.concurrency)
        .listen_os_shutdown_signals(false)
        .define_job::<Task>();
    let options = if job().variant == "tuned" {
        options
            .database(TokioPostgresDatabase::from_url(&job().url, CONNECTIONS)?)
            .local_queue(LocalQueueConfig::default().with_size(2000).with_queue_count(2))
            .complete_job_batch_delay(Duration::from_millis(5))
    } else {
        options.database_url(&job().url)
    };
    let worker = Arc::new(options.init().await?);
    Ok(Arc::new(Peer { sender: worker.create_utils(), worker }))
}

fn main() -> Result<()> {
    harness::main(connect())
}
