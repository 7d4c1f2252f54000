//! Keeps the real store away from the virtual clock. Its timers would fire over and over as that
//! jumps, and it would take a connection to have been in use for days.

use std::future::poll_fn;
use std::ops::{Deref, DerefMut};

use busway::store::standby_runtime;
use tokio::runtime::EnterGuard;

/// Awaits a call whose timers and tasks belong to another runtime, which has the real clock.
pub(super) async fn in_real_time<T>(call: impl Future<Output = T>) -> T {
    let mut call = DroppedInRealTime::new(Box::pin(call));
    poll_fn(|context| {
        let _entered = enter();
        call.as_mut().poll(context)
    })
    .await
}

/// Something of the real store's, whose drop may read the clock or start a task.
pub(super) struct DroppedInRealTime<T>(Option<T>);

impl<T> DroppedInRealTime<T> {
    pub(super) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(super) fn into_inner(mut self) -> T {
        self.0.take().expect("it is only taken once")
    }
}

impl<T> Deref for DroppedInRealTime<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is there until it is dropped")
    }
}

impl<T> DerefMut for DroppedInRealTime<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it is there until it is dropped")
    }
}

impl<T> Drop for DroppedInRealTime<T> {
    fn drop(&mut self) {
        let _entered = enter();
        self.0 = None;
    }
}

fn enter() -> EnterGuard<'static> {
    standby_runtime().unwrap_or_else(|error| panic!("{error}")).enter()
}
