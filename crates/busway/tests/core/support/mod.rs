mod rig;

use std::sync::Arc;
use std::time::Duration;

use busway::prelude::*;
use busway::transport::Depth;
use busway::{DeadLetter, Error, Message};
use parking_lot::Mutex;

pub(crate) use rig::{Line, Rig};
pub(crate) use tokio::time::{Instant, sleep};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Command)]
#[message(to = "jobs")]
pub(crate) struct Job(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Event)]
pub(crate) struct Done(pub(crate) u32);

pub(crate) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(crate) const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Lets everything happen that waits for no timer.
pub(crate) async fn settle() {
    sleep(millis(1)).await;
}

pub(crate) async fn memory() -> Bus {
    busway::connect("memory:").await.unwrap()
}

/// The endpoint that each [`Job`] goes to.
pub(crate) fn jobs() -> Endpoint {
    Endpoint::new("jobs")
}

pub(crate) async fn depth(bus: &Bus) -> Depth {
    bus.admin().depth("jobs").await.unwrap()
}

pub(crate) async fn dead_letters(bus: &Bus) -> Vec<DeadLetter> {
    bus.admin().dead_letters("jobs").list().await.unwrap()
}

pub(crate) async fn only_dead_letter(bus: &Bus) -> DeadLetter {
    let [letter] = dead_letters(bus).await.try_into().unwrap();
    letter
}

pub(crate) async fn start_problems(
    bus: &Bus,
    endpoints: impl IntoIterator<Item = Endpoint>,
) -> Vec<String> {
    match bus.start(endpoints).await {
        Err(Error::Start(problems)) => problems,
        other => panic!("expected a list of problems, and got {other:?}"),
    }
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in {text:?}");
    }
}

/// What handlers have noted, in order.
pub(crate) struct Notes<T>(Arc<Mutex<Vec<T>>>);

impl<T> Notes<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, note: T) {
        self.0.lock().push(note);
    }

    pub(crate) fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock())
    }
}

impl<T> Clone for Notes<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// A handler that notes its message.
pub(crate) async fn note<M: Message>(message: M, notes: State<Notes<M>>) {
    notes.push(message);
}

pub(crate) async fn ignore<M: Message>(_: M) {}
