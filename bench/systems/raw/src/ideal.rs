//! The handlers alone, with no broker: the best that any worker could do.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use harness::{Drive, Result, Storage, System, async_trait, job};

pub struct Ideal;

#[async_trait]
impl System for Ideal {
    async fn send_each(&self, _ids: Range<u64>) -> Result<()> {
        anyhow::bail!("the ideal worker has no broker to send to")
    }

    async fn send_all(&self, _ids: Range<u64>) -> Result<()> {
        if job().load.drive == Drive::Flow {
            run_handlers();
        }
        Ok(())
    }

    async fn start(&self) -> Result<()> {
        if job().load.drive == Drive::Drain {
            run_handlers();
        }
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::Process
    }
}

fn run_handlers() {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    for _ in 0..job().load.concurrency {
        tokio::spawn(async {
            while let id = NEXT.fetch_add(1, Relaxed)
                && id < job().messages
            {
                harness::handle(id).await;
            }
        });
    }
}
