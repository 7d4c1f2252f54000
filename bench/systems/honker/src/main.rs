//! honker's calls on SQLite, batched by hand. They block, so they run on threads of their own.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use harness::{Payload, Result, Storage, System, async_trait, job, payload, sqlite};
use honker::{Database, Queue};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;

const BATCH: usize = 256;
const WORKER: &str = "bench";

/// Some messages, and where to say that they are stored.
type Order = (Range<u64>, oneshot::Sender<()>);

struct Honker(mpsc::UnboundedSender<Order>);

fn open() -> Result<(Database, Queue)> {
    let database = Database::open(sqlite::path())?;
    database.with_conn(|it| it.pragma_update(None, "synchronous", sqlite::synchronous()))?;
    let queue = database.queue(&job().queue, Default::default());
    Ok((database, queue))
}

/// Whatever has been ordered while one transaction commits goes into the next.
fn write(database: &Database, queue: &Queue, mut orders: mpsc::UnboundedReceiver<Order>) -> Result<()> {
    let mut batch = Vec::new();
    while orders.blocking_recv_many(&mut batch, BATCH) > 0 {
        let transaction = database.transaction()?;
        for id in batch.iter().flat_map(|(ids, _)| ids.clone()) {
            queue.enqueue_tx(&transaction, &payload(id), Default::default())?;
        }
        transaction.commit()?;
        batch.drain(..).for_each(|(_, stored)| _ = stored.send(()));
    }
    Ok(())
}

fn work() -> Result<()> {
    let (_database, queue) = open()?;
    loop {
        let jobs = queue.claim_batch(WORKER, BATCH as i64)?;
        if jobs.is_empty() {
            std::thread::sleep(Duration::from_millis(10));
            continue;
        }
        for job in &jobs {
            Handle::current().block_on(harness::handle(job.payload_as::<Payload>()?.id));
        }
        queue.ack_batch(&Vec::from_iter(jobs.iter().map(|job| job.id)), WORKER)?;
    }
}

#[async_trait]
impl System for Honker {
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        for id in ids {
            self.send_all(id..id + 1).await?;
        }
        Ok(())
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        let (stored, answer) = oneshot::channel();
        self.0.send((ids, stored))?;
        Ok(answer.await?)
    }

    async fn start(&self) -> Result<()> {
        harness::spawn(async { spawn_blocking(work).await? });
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::FileRows("_honker_live".into())
    }
}

fn main() -> Result<()> {
    harness::main(async {
        let ((database, queue), (sender, orders)) = (open()?, mpsc::unbounded_channel());
        harness::spawn(async { spawn_blocking(move || write(&database, &queue, orders)).await? });
        Ok(Arc::new(Honker(sender)) as Arc<dyn System>)
    })
}
