use std::sync::Arc;
use std::time::SystemTime;

use busway::transport::{
    Accepted, BrokerError, DeadLetterCursor, Depth, Limits, Outgoing, QueueSpec, Receiver, Setup,
    Transport,
};
use busway::{Bus, Clock, async_trait};

use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    const DELAY: Duration = secs(1);
    stage.add_store()?;
    let settings = stage.settings();
    let worker = stage.start(&settings).await?;

    let mut buses = Vec::new();
    for (first, time) in [(0, SystemTime::now() + secs(300)), (3, SystemTime::now() - secs(300))] {
        let broker = busway::open_transport(&settings.url).await?;
        let store = busway::open_store(settings.store.as_ref().unwrap_or(&settings.url)).await?;
        let bus = Bus::builder(Skewed(broker, Clock::seeded(time, first))).store(store).await?;
        bus.send(Job::due_in(DELAY, first)).after(DELAY).await?;
        bus.send(Job::due_in(DELAY, first + 1)).after(DELAY).schedule_key(first).await?;
        bus.publish(Notice::from(Job::due_in(DELAY, first + 2))).after(DELAY).await?;
        // It goes on relaying, by its own wrong clock if by any.
        buses.push(bus);
    }

    until("the commands have run", || worker.journal.has_done([0, 1, 3, 4])).await?;
    let heard = || worker.journal.numbers(Step::MainNotice, Succeeded);
    until("the events have arrived", || heard() == [2, 5]).await?;
    assert_eq!(worker.journal.early(), []);
    Ok(())
}

#[derive(Debug)]
struct Skewed(Arc<dyn Transport>, Clock);

#[async_trait]
impl Transport for Skewed {
    fn clock(&self) -> Clock {
        self.1.clone()
    }

    fn limits(&self) -> Limits {
        self.0.limits()
    }

    async fn prepare(&self, setup: Setup) -> Result<(), BrokerError> {
        self.0.prepare(setup).await
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        self.0.declare(queue, setup).await
    }

    async fn send(&self, batch: &[Outgoing]) -> Vec<Result<Accepted, BrokerError>> {
        self.0.send(batch).await
    }

    async fn receiver(
        &self,
        queue: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        self.0.receiver(queue, lease).await
    }

    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        self.0.queues().await
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        self.0.depth(queue).await
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        self.0.dead_letters(queue).await
    }

    async fn identity(&self) -> Result<String, BrokerError> {
        self.0.identity().await
    }
}
