//! The ways of using Busway that scenarios ask for by name, one file each.

mod batch;
mod delayed;
mod endpoints;
mod fan_out;
mod forward;
mod idempotent;
mod limited;
mod million_delayed;
mod ordered;
mod outbox;
mod packed;
mod processes;
mod quiet_tenant;
mod request;
mod retry;
mod saga;
mod tracking;
mod tx;

use std::ops::Range;

use busway::{Bus, Connect, Endpoint};
use harness::{Figures, Result, async_trait, job};

use crate::{endpoint, handle, task};

pub fn named(name: &str) -> Result<Box<dyn Variant>> {
    Ok(match name {
        "" => Box::new(Plain),
        "batch" => Box::new(batch::Batched),
        "delayed" => Box::new(delayed::Delayed),
        "endpoints" => Box::new(endpoints::Endpoints),
        "fan-out" => Box::new(fan_out::FanOut),
        "forward" => Box::new(forward::Forward),
        "history" => Box::new(tracking::History),
        "idempotent" => Box::new(idempotent::Idempotent),
        "limited-all" => Box::new(limited::Limited::All),
        "limited-at-once" => Box::new(limited::Limited::Concurrency),
        "limited-rate" => Box::new(limited::Limited::Rate),
        "million-delayed" => Box::new(million_delayed::MillionDelayed),
        "outbox" => Box::new(outbox::Outbox { relayed: false }),
        "outbox-relayed" => Box::new(outbox::Outbox { relayed: true }),
        "ordered-1" => Box::new(ordered::Ordered { keys: 1 }),
        "ordered-100" => Box::new(ordered::Ordered { keys: 100 }),
        "ordered-1k" => Box::new(ordered::Ordered { keys: 1000 }),
        "ordered-100k" => Box::new(ordered::Ordered { keys: 100_000 }),
        "packed" => Box::new(packed::Packed),
        "processes" => Box::new(processes::Processes),
        "quiet-tenant" => Box::new(quiet_tenant::QuietTenant),
        "request" => Box::new(request::Requests),
        "retry" => Box::new(retry::Retry),
        "saga" => Box::new(saga::Sagas),
        "tracked" => Box::new(tracking::Tracked),
        "tx" => Box::new(tx::InTransaction { batched: false }),
        "tx-batch" => Box::new(tx::InTransaction { batched: true }),
        _ => anyhow::bail!("Busway has no variant called '{name}'"),
    })
}

/// A variant overrides only where it differs from one endpoint that handles plain commands.
/// Methods that [`harness::System`] also has mean the same here.
#[async_trait]
pub trait Variant: Send + Sync {
    fn connect(&self, connect: Connect) -> Connect {
        connect
    }

    fn messages_per_entry(&self) -> u64 {
        1
    }

    fn queues(&self) -> u64 {
        1
    }

    /// The endpoint of each queue.
    fn endpoint(&self, index: u64) -> Endpoint {
        endpoint(index).handle(handle)
    }

    async fn send_each(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        for id in ids {
            bus.send(task(id)).to(&job().queue).await?;
        }
        Ok(())
    }

    async fn send_all(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        Ok(bus.send_all(ids.map(task)).to(&job().queue).await?)
    }

    async fn start(&self, bus: &Bus) -> Result<()> {
        let endpoints: Vec<_> = (0..self.queues()).map(|index| self.endpoint(index)).collect();
        // Dropping the worker would stop it.
        std::mem::forget(bus.start(endpoints).await?);
        Ok(())
    }

    async fn prepare(&self, _bus: &Bus) -> Result<()> {
        Ok(())
    }

    /// Lets a process that the variant itself started do something other than the job.
    async fn take_over(&self, _bus: &Bus) -> Result<()> {
        Ok(())
    }

    fn handlers_per_message(&self) -> u64 {
        1
    }

    fn amend(&self, _figures: &mut Figures) {}
}

struct Plain;

impl Variant for Plain {}
