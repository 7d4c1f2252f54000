//! Busway, through its public API and with its default settings.

mod variants;

use std::ops::Range;
use std::sync::Arc;

use busway::prelude::*;
use harness::{Figures, Payload, Result, Storage, System, Transport, async_trait, job, payload};

use variants::Variant;

#[derive(Serialize, Deserialize, Command)]
#[serde(transparent)]
struct Task(Payload);

fn task(id: u64) -> Task {
    Task(payload(id))
}

async fn handle(task: Task) {
    harness::handle(task.0.id).await;
}

/// The name of the job's queue, or of a further one.
fn queue(index: u64) -> String {
    if index == 0 { job().queue.clone() } else { format!("{}_{index}", job().queue) }
}

fn endpoint(index: u64) -> Endpoint {
    // The default, which grows with a handler's batch, stands unless a scenario has its own.
    match job().load.concurrency {
        64 => Endpoint::new(queue(index)),
        own => Endpoint::new(queue(index)).concurrency(own),
    }
}

async fn connect(variant: &dyn Variant) -> Result<Bus> {
    let connect = variant.connect(busway::connect(&job().url));
    Ok(match &job().store_url {
        Some(store) => connect.store(store).await?,
        None => connect.await?,
    })
}

struct Busway {
    bus: Bus,
    variant: Box<dyn Variant>,
}

#[async_trait]
impl System for Busway {
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        self.variant.send_each(&self.bus, ids).await
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        self.variant.send_all(&self.bus, ids).await
    }

    async fn start(&self) -> Result<()> {
        self.variant.start(&self.bus).await
    }

    fn storage(&self) -> Storage {
        let queues = (0..self.variant.queues()).map(queue);
        let stream = |queue| format!("busway:{{{queue}}}:queue");
        // Messages that are meant to stay in the broker are due much later.
        let rows = |queue| format!("pgmq.q_{queue} WHERE vt < now() + interval '1 hour'");
        match job().transport {
            Transport::Redis => Storage::Streams(queues.map(stream).collect()),
            Transport::Pgmq => Storage::Rows(queues.map(rows).collect()),
            Transport::Nats => Storage::JetStream(format!("busway_queue_{}", job().queue)),
            Transport::Sqlite => Storage::FileRows("busway_messages".into()),
            Transport::Memory | Transport::Amqp => Storage::plain(),
        }
    }

    async fn prepare(&self) -> Result<()> {
        self.variant.prepare(&self.bus).await
    }

    async fn unsettled(&self) -> Result<Option<u64>> {
        let mut total = 0;
        for queue in (0..self.variant.queues()).map(queue) {
            let depth = self.bus.admin().depth(&queue).await?;
            total += depth.ready + depth.in_flight.unwrap_or(0) + depth.dead;
        }
        Ok(Some(total))
    }

    fn handlers_per_message(&self) -> u64 {
        self.variant.handlers_per_message()
    }

    fn messages_per_entry(&self) -> u64 {
        self.variant.messages_per_entry()
    }

    fn amend(&self, figures: &mut Figures) {
        self.variant.amend(figures);
    }
}

fn main() -> Result<()> {
    harness::main(async {
        let variant = variants::named(&job().variant)?;
        let bus = connect(&*variant).await?;
        variant.take_over(&bus).await?;
        Ok(Arc::new(Busway { bus, variant }) as Arc<dyn System>)
    })
}
