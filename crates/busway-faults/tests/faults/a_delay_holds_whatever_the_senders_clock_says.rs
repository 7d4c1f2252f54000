use std::sync::Arc;
use std::time::SystemTime;

use busway::transport::{Capabilities, Transport};
use busway::{Bus, Clock};
use busway_test::tap::{Tap, tapped};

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
        let bus = Bus::builder(tapped(broker, Arc::new(Skewed(Clock::seeded(time, first)))))
            .store(store)
            .await?;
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
struct Skewed(Clock);

impl Tap for Skewed {
    fn capabilities(&self, inner: &dyn Transport) -> Capabilities {
        let mut capabilities = inner.capabilities();
        capabilities.clock = self.0.clone();
        capabilities
    }
}
