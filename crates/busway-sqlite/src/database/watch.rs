//! Wakes those who wait for a message or a pause, with one query for all of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;

use super::{Shared, array, now, span};

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

pub(crate) enum Awaited {
    /// Something to fetch from this queue.
    Message(Arc<str>),
    /// A set of paused queues that differs from this one.
    Pauses(Vec<String>),
}

type Waiter = (Awaited, oneshot::Sender<Result<(), BrokerError>>);

#[derive(Default)]
pub(crate) struct Watch {
    newcomers: Mutex<Vec<Waiter>>,
    changed: Notify,
}

impl Watch {
    pub(crate) fn look_again(&self) {
        self.changed.notify_one();
    }
}

impl Shared {
    pub(crate) async fn wait_for(&self, awaited: Awaited) -> Result<(), BrokerError> {
        let (waiter, woken) = oneshot::channel();
        self.watch.newcomers.lock().push((awaited, waiter));
        self.watch.look_again();
        woken.await.map_err(|_| self.target.stopped())?
    }
}

/// A write to the log is reported before its commit can be read, which is only once the disk has
/// it. So each report starts a series of looks, with growing pauses between them.
pub(super) async fn run(shared: Arc<Shared>) {
    let (mut waiters, mut log, mut pause) = (Vec::new(), None, SHORTEST_PAUSE);
    loop {
        waiters.append(&mut shared.watch.newcomers.lock());
        waiters.retain(|(_, waiter): &Waiter| !waiter.is_closed());
        if waiters.is_empty() {
            shared.watch.changed.notified().await;
            continue;
        }
        let next_due = match look(&shared, &mut waiters).await {
            Ok(next_due) => next_due.map_or(Duration::MAX, |due| span(due - now())),
            Err(error) => {
                waiters.drain(..).for_each(|(_, waiter)| _ = waiter.send(Err(error.clone())));
                continue;
            }
        };
        log = log.or_else(|| log::Writes::of(&shared.target.beside("-wal")));
        let longest = Duration::from_millis(if log.is_some() { 1000 } else { 10 });
        let written = async {
            // Under load this lets one look serve many writes.
            sleep(SHORTEST_PAUSE).await;
            let Some(log) = &mut log else { return std::future::pending().await };
            log.next().await;
        };
        tokio::select! {
            () = shared.watch.changed.notified() => {}
            () = written => pause = SHORTEST_PAUSE,
            () = sleep(pause.min(next_due)) => pause = (pause * 3 / 2).min(longest),
        }
    }
}

/// Wakes whoever has what they wait for, and says when the first of the others may.
async fn look(shared: &Shared, waiters: &mut Vec<Waiter>) -> Result<Option<i64>, BrokerError> {
    let queues = waiters.iter().filter_map(|(awaited, _)| match awaited {
        Awaited::Message(queue) => Some(&**queue),
        Awaited::Pauses(_) => None,
    });
    let query = sqlx::query(include_str!("watch.sql")).bind(array(queues));
    let (mut paused, mut due) = (Vec::new(), HashMap::new());
    for (queue, at) in shared.rows::<(String, Option<i64>)>(query).await? {
        match at {
            Some(at) => _ = due.insert(queue, at),
            None => paused.push(queue),
        }
    }
    let now = now();
    let woken = waiters.extract_if(.., |(awaited, _)| match awaited {
        Awaited::Message(queue) => due.get(&**queue).is_some_and(|at| *at <= now),
        Awaited::Pauses(known) => {
            known.len() != paused.len() || paused.iter().any(|queue| !known.contains(queue))
        }
    });
    woken.for_each(|(_, waiter)| _ = waiter.send(Ok(())));
    Ok(due.into_values().filter(|at| *at > now).min())
}

#[cfg(target_os = "linux")]
mod log {
    use futures_util::StreamExt;
    use inotify::{EventStream, Inotify, WatchMask};

    /// The kernel's reports of writes to a file, by any process.
    pub(super) struct Writes(EventStream<[u8; 1024]>);

    impl Writes {
        pub(super) fn of(file: &std::path::Path) -> Option<Self> {
            let inotify = Inotify::init().ok()?;
            inotify.watches().add(file, WatchMask::MODIFY).ok()?;
            inotify.into_event_stream([0; _]).ok().map(Self)
        }

        pub(super) async fn next(&mut self) {
            self.0.next().await;
        }
    }
}

/// Other systems report writes to a file that stays open late or never, so there it is polled.
#[cfg(not(target_os = "linux"))]
mod log {
    pub(super) struct Writes;

    impl Writes {
        pub(super) fn of(_: &std::path::Path) -> Option<Self> {
            None
        }

        pub(super) async fn next(&mut self) {}
    }
}
