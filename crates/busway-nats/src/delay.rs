//! Moves delayed messages and retries into their queues when they fall due.
//!
//! They wait in a stream of their own, so they hold up no queue and count as no redelivery. Every
//! receiver reads that stream. It asks the server to offer again, at its time, each message that
//! is not due, so the timers are the server's and outlive any worker.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use busway_core::transport::{BrokerError, Due, FETCH_BYTES};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::connection::Request;
use crate::consumer::{Consumer, nanos};
use crate::names::{SUBSCRIBERS, Stream};
use crate::pull::LONGEST;
use crate::pulled::Pulled;
use crate::server::Server;
use crate::{api, wire};

/// How long a message stays with a worker that died while moving it.
const LEASE: Duration = Duration::from_secs(10);
/// How long a message waits again when its queue is full or missing.
const REFUSED_WAIT: Duration = Duration::from_secs(2);
const BATCH: usize = 1024;

/// Each request for a later offer puts off the server's check of its timers by 10 ms, so a steady
/// flow of them would keep every message from falling due. All workers therefore send theirs
/// together, at multiples of this by the server's clock.
const BEAT: Duration = Duration::from_millis(50);

pub(crate) async fn run(server: Arc<Server>, stop: CancellationToken) {
    let consumer = Consumer::new(&server, Stream::Delayed, LEASE);
    let (mut max, mut is_failing) = (BATCH, false);
    while !stop.is_cancelled() {
        let outcome = step(&consumer, &mut max).await;
        if let Err(error) = &outcome {
            if !is_failing {
                tracing::warn!(%error, "delayed messages on NATS may be late");
            }
            consumer.doubt();
            stop.run_until_cancelled(sleep(LONGEST / 2)).await;
        }
        is_failing = outcome.is_err();
    }
}

async fn step(consumer: &Consumer, max: &mut usize) -> Result<(), BrokerError> {
    let pulled = consumer.pull(*max, LONGEST).await?.finish().await?;
    let Some(largest) = pulled.iter().map(|one| one.message.length.max(1)).max() else {
        return Ok(());
    };
    *max = (FETCH_BYTES / largest).clamp(1, BATCH);

    // The time of the latest delivery is a reading of the server's clock that is never ahead of it.
    let info = consumer.info().await?.unwrap_or_default();
    let now = api::time(&info["delivered"]["last_active"]).unwrap_or_else(SystemTime::now);
    let (now, began) = (Due::At(now).delay(SystemTime::UNIX_EPOCH), Instant::now());

    let (mut due, mut soon, mut later) = (Vec::new(), Vec::new(), Vec::new());
    for one in pulled {
        match due_time(&one).saturating_sub(now) {
            Duration::ZERO => due.push((one, began)),
            wait if wait <= BEAT => soon.push((one, began + wait)),
            wait => later.push((one, wait)),
        }
    }
    let beat = began + BEAT - Duration::from_nanos_u128(now.as_nanos() % BEAT.as_nanos());
    let server = &consumer.server;
    let put_off = async {
        if !later.is_empty() {
            sleep_until(beat).await;
        }
        let left = |wait: &Duration| wait.saturating_sub(began.elapsed());
        let naks = later.iter().map(|(one, wait)| offer_again(one, left(wait)));
        server.connection.acknowledge(naks.collect()).await
    };
    let (due, soon, later) = tokio::join!(promote(server, due), promote(server, soon), put_off);
    due.and(soon).and(later)
}

/// When a message falls due, since 1970. One that does not say is due at once.
fn due_time(pulled: &Pulled) -> Duration {
    let due = pulled.header(wire::DUE).unwrap_or_default();
    let since = if due.starts_with('+') { pulled.stored } else { 0 };
    Duration::from_nanos(since.saturating_add(due.parse().unwrap_or(0)))
}

fn offer_again(pulled: &Pulled, after: Duration) -> Request {
    Request::new(pulled.ack.as_str(), format!(r#"-NAK {{"delay":{}}}"#, nanos(after)))
}

/// Waits until all of these are due, stores them in their queues, and only then removes them.
async fn promote(server: &Server, batch: Vec<(Pulled, Instant)>) -> Result<(), BrokerError> {
    let Some(last) = batch.iter().map(|(_, due)| *due).max() else { return Ok(()) };
    sleep_until(last).await;
    let (mut groups, mut snapshot) = (Vec::new(), None);
    for (one, _) in &batch {
        groups.push(match one.message.subject.rsplit('.').next().unwrap_or_default() {
            SUBSCRIBERS => server.fan_out(&one.envelope(), &mut snapshot).await,
            queue => {
                let copy = server.copy(queue, Due::Now, &one.envelope());
                Ok(vec![wire::with_redeliveries(copy, one.earlier_redeliveries())])
            }
        });
    }
    let stored = server.store(groups).await;
    if let Some(error) = stored.iter().find_map(|result| result.as_ref().err()) {
        tracing::warn!(%error, "a message that is due cannot enter its queue yet");
    }
    let acks = batch.iter().zip(stored).map(|((one, _), stored)| match stored {
        Ok(_) => Request::new(one.ack.as_str(), ""),
        Err(_) => offer_again(one, REFUSED_WAIT),
    });
    server.connection.acknowledge(acks.collect()).await
}
