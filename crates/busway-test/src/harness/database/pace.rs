//! Decides when the clock may jump. A database answers in real time, so the clock must run at its
//! real speed whenever something may be waiting for one.

use busway::{Clock, Context, NextAttempt, OuterLayer};
use tokio::sync::watch;
use tower::Service;

/// Counts the attempts and transactions that are under way.
#[derive(Clone, Default)]
pub(super) struct Pace(watch::Sender<Holds>);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Holds {
    pub(super) open: usize,
    ever: u64,
}

/// Keeps the clock at its real speed until it is dropped.
pub(super) struct Hold(Pace);

impl Pace {
    pub(super) fn hold(&self) -> Hold {
        self.0.send_modify(|holds| *holds = Holds { open: holds.open + 1, ever: holds.ever + 1 });
        Hold(self.clone())
    }

    pub(super) fn watch(&self) -> watch::Receiver<Holds> {
        self.0.subscribe()
    }

    /// A layer that has a hold for the length of each attempt.
    pub(super) fn layer(&self) -> impl OuterLayer + use<> {
        let pace = self.clone();
        tower::layer::layer_fn(move |mut next: NextAttempt| {
            let pace = pace.clone();
            tower::service_fn(move |ctx: Context| {
                let (hold, attempt) = (pace.hold(), next.call(ctx));
                async move {
                    let _hold = hold;
                    attempt.await
                }
            })
        })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.send_modify(|holds| holds.open -= 1);
    }
}

/// Tokio panics if its clock is resumed while it runs.
pub(super) fn resume_clock() {
    if Clock::tokio_is_paused() {
        tokio::time::resume();
    }
}
