//! Broken transports, each with scenarios that it must fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use busway::transport::{
    Accepted, Delivery, Due, Outcome, Outgoing, Receiver, Settlement, Successor, Transport,
};
use busway::{BoxError, MemoryTransport, async_trait};

use super::scenarios::{bus, transport};
use super::{Fixture, TransportFixture, run};
use crate::tap::{Answer, Tap};

struct Broken<Flaw>(MemoryTransport, Arc<Flaw>);

#[async_trait]
impl<Flaw: Tap + Default> Fixture for Broken<Flaw> {
    async fn create() -> Result<Self, BoxError> {
        Ok(Self(MemoryTransport::new(), Arc::default()))
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        Ok(())
    }

    fn follows_tokio_time() -> bool {
        true
    }
}

#[async_trait]
impl<Flaw: Tap + Default> TransportFixture for Broken<Flaw> {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        Ok(super::support::tapped_at_inbox(Arc::new(self.0.clone()), self.1.clone()))
    }

    async fn send_raw(&self, _: &str, _: Option<&str>, _: &[u8]) -> Result<(), BoxError> {
        Err("these scenarios send nothing raw".into())
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        Err("these scenarios count no queues".into())
    }
}

#[derive(Debug, Default)]
struct NoFlaw;

impl Tap for NoFlaw {}

/// Removes each message as it hands it out.
#[derive(Debug, Default)]
struct AcksEarly;

#[async_trait]
impl Tap for AcksEarly {
    async fn fetch(&self, inner: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        let taken = inner.fetch(max).await?;
        let done = |one: &Delivery| Settlement::new(one.receipt.clone(), Outcome::Done);
        inner.settle(&Vec::from_iter(taken.iter().map(done))).await?;
        Ok(taken)
    }
}

/// Takes two milliseconds off each delay.
#[derive(Debug, Default)]
struct FiresEarly;

#[async_trait]
impl Tap for FiresEarly {
    async fn send(&self, inner: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        let mut batch = batch.to_vec();
        for outgoing in &mut batch {
            if let Due::After(delay) = &mut outgoing.due {
                *delay = delay.saturating_sub(Duration::from_millis(2));
            }
        }
        inner.send(&batch, None).await
    }
}

/// Loses the first retry, and no other.
#[derive(Debug, Default)]
struct DropsARetry(AtomicBool);

#[async_trait]
impl Tap for DropsARetry {
    async fn settle(&self, inner: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        let mut batch = batch.to_vec();
        for Settlement { outcome, .. } in &mut batch {
            if let Outcome::Replace { successors, .. } = outcome
                && let [Successor::Retry { .. }] = successors[..]
                && !self.0.swap(true, Ordering::Relaxed)
            {
                *outcome = Outcome::Done;
            }
        }
        inner.settle(&batch).await
    }
}

/// After a full batch it finds nothing until the poll.
#[derive(Debug, Default)]
struct SleepsOnAFullBatch(AtomicBool);

#[async_trait]
impl Tap for SleepsOnAFullBatch {
    async fn fetch(&self, inner: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        if self.0.load(Ordering::Relaxed) {
            return Ok(Vec::new());
        }
        let taken = inner.fetch(max).await?;
        self.0.store(taken.len() == max, Ordering::Relaxed);
        Ok(taken)
    }

    async fn wait(
        &self,
        inner: &dyn Receiver,
        max: usize,
        poll: Duration,
    ) -> Answer<Vec<Delivery>> {
        if self.0.swap(false, Ordering::Relaxed) {
            tokio::time::sleep(poll).await;
            return Ok(Vec::new());
        }
        inner.wait(max, poll).await
    }
}

/// Each scenario must pass without the flaw, or its failure would show nothing.
macro_rules! fails {
    ($($test:ident: $flaw:ty, $scenario:path, $failure:literal;)*) => {
        $(mod $test {
            use super::*;

            #[test]
            #[should_panic(expected = $failure)]
            fn fails() {
                run::<Broken<$flaw>, _>($scenario);
            }

            #[test]
            fn passes_once_mended() {
                run::<Broken<NoFlaw>, _>($scenario);
            }
        })*
    };
}

fails! {
    acking_early_at_the_seam: AcksEarly,
        transport::what_a_dead_worker_held_comes_back_counted, "gave up waiting for a delivery";
    acking_early_under_a_bus: AcksEarly,
        bus::a_crash_uses_no_rung, "gave up waiting for a delivery";
    firing_early_at_the_seam: FiresEarly,
        transport::a_delayed_message_is_never_early, " early";
    firing_early_under_a_bus: FiresEarly,
        bus::a_delayed_command_is_never_early, " early";
    dropping_a_retry_at_the_seam: DropsARetry,
        transport::a_retry_waits_and_comes_back_stamped, "gave up waiting for a delivery";
    dropping_a_retry_under_a_bus: DropsARetry,
        bus::a_failing_message_climbs_the_ladder_and_is_dead_lettered, "gave up waiting for more";
    sleeping_on_a_full_batch_at_the_seam: SleepsOnAFullBatch,
        transport::messages_come_oldest_first_and_no_more_than_asked_for, "gave up waiting";
    sleeping_on_a_full_batch_under_a_bus: SleepsOnAFullBatch,
        bus::a_backlog_is_handled_without_waiting_for_the_poll, "waited for the poll";
}
