//! The ways of timing a system.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::time::sleep;

use crate::meter::{Meter, milliseconds, tcp_connections};
use crate::probe::Probe;
use crate::work::{PATIENCE, Tally};
use crate::{Drive, Figures, Handler, System, Transport, chunks, figure, job};

const FILL_BATCH: u64 = 20_000;
const TIME_TO_IDLE: Duration = Duration::from_millis(50);
const LATENCY_GAP: Duration = Duration::from_millis(10);
const LATENCY_WARM_UP: u64 = 5;

pub(crate) async fn run(system: Arc<dyn System>) -> Result<Figures> {
    let mut run = Run { probe: Probe::open(system.storage()).await?, system };
    // A broker in memory cannot be filled by another process.
    if job().fill || job().transport == Transport::Memory {
        run.fill().await?;
    }
    if job().fill {
        return Ok(Figures::new());
    }

    let mut figures = match job().load.drive {
        Drive::Send => run.send().await?,
        Drive::Bulk => run.bulk().await?,
        Drive::Drain => run.drain().await?,
        Drive::Flow => run.flow().await?,
        Drive::Latency => run.latency().await?,
    };
    let connections = tcp_connections()? - run.probe.connections();
    figures.insert(figure::CONNECTIONS.into(), connections as f64);
    run.system.amend(&mut figures);
    Ok(figures)
}

struct Run {
    system: Arc<dyn System>,
    probe: Probe,
}

impl Run {
    async fn fill(&mut self) -> Result<()> {
        self.system.prepare().await?;
        if job().load.drive == Drive::Drain {
            for ids in chunks(0..job().messages, FILL_BATCH) {
                self.system.send_all(ids).await?;
            }
        }
        self.probe.analyze().await
    }

    async fn send(&mut self) -> Result<Figures> {
        let (messages, senders) = (job().messages, job().load.senders);
        // One message from each sender opens the connections that a system makes on demand.
        self.send_from_tasks(chunks(messages..messages + senders, 1)).await?;

        let (meter, began) = (Meter::start()?, Instant::now());
        self.send_from_tasks(chunks(0..messages, messages.div_ceil(senders))).await?;
        let figures = meter.stop(messages, began.elapsed())?;
        self.check_stored(messages + senders).await?;
        Ok(figures)
    }

    async fn bulk(&mut self) -> Result<Figures> {
        let messages = job().messages;
        self.system.send_all(messages..messages + 1).await?;

        let (meter, began) = (Meter::start()?, Instant::now());
        self.system.send_all(0..messages).await?;
        let figures = meter.stop(messages, began.elapsed())?;
        self.check_stored(messages + 1).await?;
        Ok(figures)
    }

    async fn drain(&mut self) -> Result<Figures> {
        let tally = Tally::expect(job().messages * self.system.handlers_per_message());
        let (meter, started) = (Meter::start()?, Instant::now());
        self.system.start().await?;
        self.all_settled(tally).await?;
        let first_call = *tally.first_call.get().context("no handler was called")?;
        // A deep first fetch is part of a drain, but starting up is no part of the handlers' time.
        let began = if job().load.handler == Handler::Nothing { started } else { first_call };

        let mut figures = meter.stop(tally.expected, began.elapsed())?;
        figures.insert("start_ms".into(), milliseconds(first_call - started));
        Ok(with_repeats(figures, tally))
    }

    async fn flow(&mut self) -> Result<Figures> {
        let tally = Tally::expect(job().messages * self.system.handlers_per_message());
        self.system.start().await?;
        sleep(TIME_TO_IDLE).await;

        let (meter, began) = (Meter::start()?, Instant::now());
        self.system.send_all(0..job().messages).await?;
        self.all_settled(tally).await?;
        let elapsed = began.elapsed().checked_sub(job().load.delay);
        let figures = meter.stop(tally.expected, elapsed.context("messages came early")?)?;
        Ok(with_repeats(figures, tally))
    }

    async fn latency(&mut self) -> Result<Figures> {
        let messages = job().messages;
        let tally = Tally::expect(messages + LATENCY_WARM_UP);
        self.system.start().await?;
        sleep(TIME_TO_IDLE).await;
        self.send_spaced(messages..tally.expected).await?;

        let (meter, began) = (Meter::start()?, Instant::now());
        let sent = self.send_spaced(0..messages).await?;
        self.all_settled(tally).await?;
        let mut figures = meter.stop(messages, began.elapsed())?;

        let arrivals = tally.arrivals.iter().filter_map(|arrival| arrival.get());
        let mut waits: Vec<_> = arrivals.zip(sent).map(|(&arrived, sent)| arrived - sent).collect();
        waits.sort();
        let percentile = |percent| milliseconds(waits[waits.len() * percent / 100]);
        figures.insert(figure::LATENCY.into(), percentile(50));
        figures.insert("p90_ms".into(), percentile(90));
        if messages >= 100 {
            figures.insert(figure::P99.into(), percentile(99));
        }
        Ok(with_repeats(figures, tally))
    }

    async fn send_from_tasks(&self, shares: impl Iterator<Item = Range<u64>>) -> Result<()> {
        let tasks = shares.map(|ids| {
            let system = self.system.clone();
            let task = tokio::spawn(async move { system.send_each(ids).await });
            async { task.await? }
        });
        try_join_all(tasks).await?;
        Ok(())
    }

    async fn send_spaced(&self, ids: Range<u64>) -> Result<Vec<Instant>> {
        let mut sent = Vec::new();
        for id in chunks(ids, 1) {
            sent.push(Instant::now());
            self.system.send_each(id).await?;
            sleep(LATENCY_GAP).await;
        }
        Ok(sent)
    }

    async fn check_stored(&mut self, messages: u64) -> Result<()> {
        let Some(entries) = self.unsettled().await? else { return Ok(()) };
        let least = messages.div_ceil(self.system.messages_per_entry());
        ensure!(
            (least..=messages).contains(&entries),
            "{messages} messages were sent, but the broker holds {entries} entries"
        );
        Ok(())
    }

    // The broker is asked only after the last handler, so that asking slows nobody.
    async fn all_settled(&mut self, tally: &Tally) -> Result<()> {
        tally.all_handled().await?;
        let deadline = Instant::now() + PATIENCE;
        while let Some(left @ 1..) = self.unsettled().await? {
            ensure!(Instant::now() < deadline, "the broker still holds {left} unsettled messages");
            sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    }

    async fn unsettled(&mut self) -> Result<Option<u64>> {
        match self.probe.unsettled().await? {
            None => self.system.unsettled().await,
            counted => Ok(counted),
        }
    }
}

fn with_repeats(mut figures: Figures, tally: &Tally) -> Figures {
    if let repeats @ 1.. = tally.repeats.load(Relaxed) {
        figures.insert("repeats".into(), repeats as f64);
    }
    figures
}
