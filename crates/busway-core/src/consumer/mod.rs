//! The one consumer loop, which every transport and every store's waiting list runs.
//!
//! `state` is its state machine. Each of the other tasks makes one kind of call on the receiver, or
//! runs handlers, and reports the result to the state machine: `fetch`, `slots`, `settle`, `renew`,
//! `standby` and `trial`. `crashes` explains suspects and their trials.

mod crashes;
mod fetch;
mod renew;
mod settle;
mod slots;
mod standby;
mod state;
mod status;
mod totals;
mod trial;
mod unsettled;
mod window;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::envelope::Envelope;
use crate::gateway::Claim;
use crate::transport::{BrokerError, BrokerErrorKind, Outcome, Receiver};

pub(crate) use state::Throttle;
use state::{Settling, State};
pub(crate) use status::{Activity, Status};
pub(crate) use totals::Totals;

/// The most of the shutdown timeout that is kept for handing messages back.
const TIME_TO_HAND_BACK: Duration = Duration::from_secs(5);

/// Lets only one message that is suspected of crashes run at a time, across a bus's endpoints.
pub(crate) type Isolation = Arc<tokio::sync::Mutex<()>>;

/// What a consumer does with its messages.
pub(crate) trait Process: Send + Sync + 'static {
    fn process(&self, envelope: Envelope) -> impl Future<Output = Outcome> + Send;

    /// What becomes of a message that keeps killing the process.
    fn condemn(&self, _suspect: Envelope, _crashes: u32) -> impl Future<Output = Outcome> + Send {
        async { Outcome::Release }
    }

    /// The claim to hold while a suspect runs alone, which a crash leaves behind. It needs a store.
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
    /// Keeps the buffer short, so that a message whose turn has come does not wait in it.
    pub(crate) buffers_briefly: bool,
}

pub(crate) struct Consumer<P> {
    receiver: Box<dyn Receiver>,
    process: P,
    settings: Settings,
    status: Arc<Status>,
    stop: CancellationToken,
    state: Mutex<State>,
    signals: Signals,
}

#[derive(Default)]
struct Signals {
    /// A message has finished or been settled. It wakes whoever is waiting at the time.
    progress: Notify,
    acks: Notify,
    copies: Notify,
    /// The consumer holds a message again, after holding none.
    renewal: Notify,
    /// The connection has failed, and leases may have gone with it.
    check_leases: Notify,
    trial: Notify,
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
        let state = Mutex::new(State::new(settings.clone()));
        let signals = Signals::default();
        Arc::new(Self { receiver, process, settings, status, stop, state, signals })
    }

    pub(crate) fn status(&self) -> Arc<Status> {
        Arc::clone(&self.status)
    }

    /// What it has done since it started.
    pub(crate) fn totals(&self) -> Totals {
        self.state.lock().totals
    }

    pub(crate) fn set_paused(&self, paused: bool) {
        self.change(|state| {
            state.brake(|brakes| brakes.paused = paused);
            self.status.set_paused(paused, state.running() > 0);
        });
    }

    pub(crate) fn set_throttle(&self, throttle: Throttle) {
        self.status.set_circuit_open(throttle != Throttle::None);
        self.change(|state| state.brake(|brakes| brakes.throttle = throttle));
    }

    /// Consumes until `stop` is cancelled, and then winds down. It fails only if we panicked.
    pub(crate) async fn run(self: Arc<Self>) -> Result<(), String> {
        let _ends_with_this_task = AbortSlots(&self);
        let mut fetching = JoinSet::new();
        fetching.spawn(fetch::run(Arc::clone(&self)));
        let mut chores = JoinSet::new();
        chores.spawn(settle::run(Arc::clone(&self), Settling::Acks));
        chores.spawn(settle::run(Arc::clone(&self), Settling::Copies));
        chores.spawn(renew::run(Arc::clone(&self)));
        chores.spawn(trial::run(Arc::clone(&self)));
        standby::start(&self, &mut chores);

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

    /// Hands back what has not started, lets handlers finish while there is time, and hands back
    /// those that do not.
    async fn wind_down(&self, mut fetching: JoinSet<()>, mut chores: JoinSet<()>) {
        let (queue, timeout) = (self.status.name(), self.settings.shutdown_timeout);
        let end = Instant::now() + timeout;
        self.status.set_stopping();
        self.change(|state| state.brake(|brakes| brakes.stopping = true));

        let finished = self.until(|state| (state.running() == 0).then_some(()));
        if timeout_at(end - (timeout / 4).min(TIME_TO_HAND_BACK), finished).await.is_err() {
            let cancelled = self.change(|state| state.release(|_| true));
            tracing::warn!(queue, cancelled, "handlers were cancelled to stop in time");
        }

        let handed_back = timeout_at(end, async {
            fetching.join_next().await;
            self.until(|state| state.is_empty().then_some(())).await;
            chores.shutdown().await;
            self.receiver.close().await
        });
        if !matches!(handed_back.await, Ok(Ok(()))) {
            tracing::warn!(queue, "stopped without the broker; it will deliver what we held again");
        }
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

    /// Waits until `check` returns `Some`, and calls it again whenever a message makes progress.
    async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let progress = self.signals.progress.notified();
            {
                let mut state = self.state.lock();
                if let Some(found) = check(&mut state) {
                    state.take_window().into_iter().for_each(|it| self.receiver.set_window(it));
                    return found;
                }
                state.watch();
            }
            progress.await;
        }
    }

    /// Changes the state, and carries out the resulting `Effects`.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let (result, effects) = (change(&mut state), state.take_effects());
        // Under the lock, so that no earlier window can follow the zero that stopping sets.
        effects.set_window.into_iter().for_each(|window| self.receiver.set_window(window));
        if state.brakes().paused {
            self.status.set_paused(true, state.running() > 0);
        }
        drop(state);
        let Signals { acks, copies, renewal, trial, progress, .. } = &self.signals;
        effects.wake_acks.then(|| acks.notify_one());
        effects.wake_copies.then(|| copies.notify_one());
        effects.wake_renewal.then(|| renewal.notify_one());
        effects.wake_trial.then(|| trial.notify_one());
        effects.wake_watchers.then(|| progress.notify_waiters());
        result
    }
}

/// Leaves no handler running once the consumer's task has ended or been aborted.
struct AbortSlots<'a, P>(&'a Consumer<P>);

impl<P> Drop for AbortSlots<'_, P> {
    fn drop(&mut self) {
        let slots = self.0.state.lock().abandon_all();
        slots.iter().for_each(|slot| slot.abort());
        self.0.status.set_stopped();
    }
}
