//! The one consumer loop, which every transport and every store's waiting list runs.
//!
//! A few tasks share one [`Holding`]. `fetch` fills its buffer, `slots` run the messages, `settle`
//! reports how they ended, `renew` keeps their leases, `standby` does so when handlers block every
//! thread, and `suspects` finds the one that kills processes.

mod fetch;
mod holding;
mod renew;
mod settle;
mod slots;
mod standby;
mod status;
mod stop;
mod suspects;
mod throttle;
mod window;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::envelope::Envelope;
use crate::gateway::Claim;
use crate::transport::{BrokerError, BrokerErrorKind, Outcome, Receiver};

use holding::Holding;
use settle::Settling;
pub(crate) use status::{Activity, Status};
pub(crate) use suspects::Isolation;
pub(crate) use throttle::Throttle;

/// What a consumer does with its messages.
pub(crate) trait Process: Send + Sync + 'static {
    fn process(&self, envelope: Envelope) -> impl Future<Output = Outcome> + Send;

    /// What becomes of a message that keeps killing the process.
    fn condemn(&self, envelope: Envelope, crashes: u32) -> Outcome;

    /// The claim that stands for one of a suspect's trials, if there is a store to take it in.
    fn trial(&self, _suspect: &Envelope, _number: u32) -> Option<Claim<'_>> {
        None
    }

    /// Whether the store's or broker's count of deliveries includes handlers' crashes.
    fn counts_crashes(&self) -> bool {
        true
    }

    /// How many messages may be under way now beyond the concurrency.
    fn extra_slots(&self) -> usize {
        0
    }

    /// Creates the queue again, after it has gone missing.
    fn redeclare(&self) -> impl Future<Output = Result<(), BrokerError>> + Send;
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) concurrency: usize,
    pub(crate) batch: usize,
    pub(crate) fetches_in_flight: usize,
    pub(crate) lease: Duration,
    pub(crate) poll: Duration,
    pub(crate) shutdown_timeout: Duration,
    /// The longest that a handler may run.
    pub(crate) timeout: Duration,
    /// Unset where no application code runs, so that no message can be to blame for a crash.
    pub(crate) isolation: Option<Isolation>,
}

pub(crate) struct Consumer<P> {
    receiver: Box<dyn Receiver>,
    process: P,
    settings: Settings,
    status: Arc<Status>,
    stop: CancellationToken,
    holding: Mutex<Holding>,
    signals: Signals,
}

#[derive(Default)]
struct Signals {
    /// A message has finished or been settled. It wakes whoever is waiting at the time.
    progress: Notify,
    acks: Notify,
    copies: Notify,
    /// Something is held, after nothing was.
    holding: Notify,
    /// The connection has failed, and leases may have gone with it.
    check_leases: Notify,
    suspects: Notify,
    slot_panicked: Notify,
}

impl<P: Process> Consumer<P> {
    pub(crate) fn new(
        receiver: Box<dyn Receiver>,
        process: P,
        settings: Settings,
        status: Arc<Status>,
        stop: CancellationToken,
    ) -> Arc<Self> {
        let holding = Mutex::new(Holding::new(settings.concurrency));
        let signals = Signals::default();
        Arc::new(Self { receiver, process, settings, status, stop, holding, signals })
    }

    pub(crate) fn status(&self) -> Arc<Status> {
        Arc::clone(&self.status)
    }

    /// Consumes until `stop` is cancelled, and then winds down. It fails only if we panicked.
    pub(crate) async fn run(self: Arc<Self>) -> Result<(), String> {
        let _ends_with_this_task = Ending(&self);
        let mut fetching = JoinSet::new();
        fetching.spawn(Arc::clone(&self).fetch_until_stopped());
        let mut chores = JoinSet::new();
        chores.spawn(Arc::clone(&self).settle_forever(Settling::Acks));
        chores.spawn(Arc::clone(&self).settle_forever(Settling::Copies));
        chores.spawn(Arc::clone(&self).renew_forever());
        chores.spawn(Arc::clone(&self).try_suspects_forever());
        self.start_standby(&mut chores);

        let result = tokio::select! {
            biased;
            () = self.stop.cancelled() => Ok(()),
            () = self.signals.slot_panicked.notified() => Err("a step around a handler panicked".to_owned()),
            Some(Err(panic)) = fetching.join_next() => Err(panic.to_string()),
            Some(Err(panic)) = chores.join_next() => Err(panic.to_string()),
        };
        // One broken endpoint stops its whole worker, so that the process is restarted.
        self.stop.cancel();
        self.wind_down(fetching, chores).await;
        result
    }

    /// Records how a call on the receiver went, and declares a queue again if it has gone.
    async fn note<T>(&self, activity: Activity, result: &Result<T, BrokerError>) {
        let error = result.as_ref().err();
        self.status.report(activity, error);
        if let Some(error) = error.filter(|error| error.kind() == BrokerErrorKind::Missing) {
            let queue = self.status.name();
            match Box::pin(self.process.redeclare()).await {
                Ok(()) => tracing::error!(
                    queue, %error, "a queue was deleted with whatever it held, and is declared again"
                ),
                Err(error) => self.status.report(activity, Some(&error)),
            }
        }
    }

    /// Waits until `check` gives something, asking again whenever a message moves on.
    async fn until<T>(&self, mut check: impl FnMut(&mut Holding) -> Option<T>) -> T {
        loop {
            let progress = self.signals.progress.notified();
            {
                let mut holding = self.holding.lock();
                if let Some(found) = check(&mut holding) {
                    return found;
                }
                holding.awaited = true;
            }
            progress.await;
        }
    }

    /// Changes the holding, and then wakes the tasks that the change gave work to.
    fn change<T>(&self, change: impl FnOnce(&mut Holding) -> T) -> T {
        let mut holding = self.holding.lock();
        let result = change(&mut holding);
        let (acks, copies) = (holding.acks.take_wake_up(), holding.copies.take_wake_up());
        let progress = holding.take_wake_up();
        if holding.paused {
            self.status.set_paused(true, holding.running > 0);
        }
        drop(holding);
        if acks {
            self.signals.acks.notify_one();
        }
        if copies {
            self.signals.copies.notify_one();
        }
        if progress {
            self.signals.progress.notify_waiters();
        }
        result
    }
}

/// Leaves no handler running once the consumer's task has ended or been aborted.
struct Ending<'a, P>(&'a Consumer<P>);

impl<P> Drop for Ending<'_, P> {
    fn drop(&mut self) {
        let slots = std::mem::take(&mut self.0.holding.lock().slots);
        self.0.holding.lock().isolation = None;
        slots.values().for_each(|slot| slot.task.abort());
        self.0.status.set_stopped();
    }
}
