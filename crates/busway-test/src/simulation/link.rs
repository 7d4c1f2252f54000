//! One process's way to the broker and the store, on which the faults happen.

use std::fmt;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use busway::transport::{Accepted, BrokerError, Due, Outgoing, Transport};
use busway::{async_trait, header};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::dice::{Dice, Fault};
use crate::harness::{Label, Recorder};
use crate::tap::{Answer, Tap};

const LONGEST_DELAY: Duration = Duration::from_secs(60);
const LONGEST_LAG: Duration = Duration::from_millis(200);

/// Longer than the pause before a failed call is made again.
const RECOVERY: Duration = Duration::from_secs(3);

pub(super) struct Link {
    name: String,
    pub(super) dice: Arc<Dice>,
    recorder: Recorder,
    state: Mutex<State>,
    ended: Notify,
}

#[derive(Default)]
struct State {
    /// Calls go wrong only on the link of a worker that has started.
    armed: bool,
    ending: Option<Ending>,
    longest_lease: Duration,
}

/// How a worker comes to an end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Restart,
    Crash,
}

impl Link {
    pub(super) fn new(name: String, dice: &Arc<Dice>, recorder: &Recorder) -> Arc<Self> {
        let (state, ended) = Default::default();
        Arc::new(Self { name, dice: Arc::clone(dice), recorder: recorder.clone(), state, ended })
    }

    /// Lets calls go wrong from now on, and waits until the worker is to end.
    pub(super) async fn run(&self) -> Ending {
        self.state.lock().armed = true;
        loop {
            if let Some(ending) = self.state.lock().ending {
                return ending;
            }
            self.ended.notified().await;
        }
    }

    pub(super) fn note_lease(&self, lease: Duration) {
        let longest = &mut self.state.lock().longest_lease;
        *longest = lease.max(*longest);
    }

    /// Makes a call, with a chance of each fault on the way there and on the way back.
    pub(super) async fn call<T>(
        &self,
        what: &str,
        call: impl Future<Output = Answer<T>>,
    ) -> Answer<T> {
        self.travel("before", what).await.map_err(BrokerError::unavailable)?;
        let answer = call.await;
        self.travel("after", what).await.map_err(BrokerError::unknown)?;
        answer
    }

    /// Makes a call that nothing but an earlier crash can spoil.
    pub(super) async fn plain_call<T>(&self, call: impl Future<Output = T>) -> T {
        if self.state.lock().ending == Some(Ending::Crash) {
            pending::<()>().await;
        }
        call.await
    }

    pub(super) async fn travel(&self, when: &str, what: &str) -> Result<(), &'static str> {
        self.lag().await;
        if self.strikes(Fault::Crash) {
            self.end(Ending::Crash, format_args!("crashed {when} {what}"));
        }
        if self.plain_call(async { self.strikes(Fault::Error) }).await {
            self.remark(format_args!("lost its connection {when} {what}"));
            self.recorder.hold(RECOVERY);
            return Err("the simulation cut the connection");
        }
        Ok(())
    }

    pub(super) async fn lag(&self) {
        if self.strikes(Fault::Lag) {
            let lag = self.dice.time_up_to(LONGEST_LAG);
            self.recorder.hold(lag * 2);
            sleep(lag).await;
        }
    }

    pub(super) fn strikes(&self, fault: Fault) -> bool {
        let state = self.state.lock();
        state.armed && state.ending.is_none() && self.dice.strikes(fault)
    }

    pub(super) fn end(&self, ending: Ending, how: impl fmt::Display) {
        let mut state = self.state.lock();
        if state.ending.is_none() {
            state.ending = Some(ending);
            self.remark(how);
            // What its relay held is in no queue, and comes back when the lease runs out.
            self.recorder.hold(state.longest_lease + RECOVERY);
            self.ended.notify_one();
        }
    }

    pub(super) fn remark(&self, text: impl fmt::Display) {
        self.recorder.remark(format_args!("{} {text}", self.name));
    }

    /// What the broker is given for one message: that, perhaps late, and perhaps a copy.
    fn spoil(&self, outgoing: &Outgoing) -> (Outgoing, Option<Outgoing>) {
        self.recorder.sent(outgoing);
        let (label, is_due) = (Label(&outgoing.envelope), outgoing.due == Due::Now);
        let late = |how| {
            let delay = self.dice.time_up_to(LONGEST_DELAY);
            self.recorder.remark(format_args!("{label} {how} {delay:.1?} late"));
            outgoing.clone().with_due(Due::After(delay))
        };
        // Every broker keeps the order of a queue, which an ordered endpoint relies on.
        let may_wait = is_due && outgoing.envelope.headers.get(header::PARTITION_KEY).is_none();
        let first = match may_wait && self.dice.strikes(Fault::Delay) {
            true => late("will arrive"),
            false => outgoing.clone(),
        };
        let copy = self.dice.strikes(Fault::Duplicate).then(|| {
            if is_due {
                return late("is duplicated, and the copy will arrive");
            }
            self.recorder.remark(format_args!("{label} is duplicated"));
            self.recorder.sent(outgoing);
            outgoing.clone()
        });
        (first, copy)
    }
}

#[async_trait]
impl Tap for Link {
    async fn send(&self, inner: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        let sent = self.call("the send", async {
            let (mut spoiled, copies): (Vec<_>, Vec<_>) =
                batch.iter().map(|outgoing| self.spoil(outgoing)).unzip();
            spoiled.extend(copies.into_iter().flatten());
            Ok(inner.send(&spoiled, None).await.into_iter().take(batch.len()).collect())
        });
        sent.await.unwrap_or_else(|error| vec![Err(error); batch.len()])
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Link").field(&self.name).finish()
    }
}
