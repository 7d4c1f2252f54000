use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use sqlx::Acquire;
use sqlx::postgres::PgListener;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::connections::session;
use super::{Database, Timestamp};

/// Each payload is a Unix time that no new row is due before, a space, and the table's name.
const CHANNEL: &str = "busway";
/// A socket can die silently, so the connection is pinged after this long without traffic.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// How long a new watch waits for the listener, before it falls back on polling.
const START_TIMEOUT: Duration = Duration::from_secs(3);
const LISTEN_TIMEOUT: Duration = Duration::from_secs(30);
const RECONNECT: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();

/// The one connection that listens for all of a database's watches, for as long as there are any.
pub(super) struct Listener {
    watchers: Arc<Watchers>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Watchers {
    by_table: Mutex<HashMap<String, Vec<Weak<Signal>>>>,
    first_try_over: CancellationToken,
}

#[derive(Default)]
struct Signal {
    earliest: Mutex<Option<Timestamp>>,
    raised: Notify,
}

/// Tells one task of the notifications about a table. It misses none since it was made.
pub struct Watch {
    signal: Arc<Signal>,
    _listener: Arc<Listener>,
}

impl Listener {
    pub(super) fn start(database: Database) -> Arc<Self> {
        let watchers = Arc::<Watchers>::default();
        let task = tokio::spawn(keep_listening(database, Arc::clone(&watchers)));
        Arc::new(Self { watchers, _task: AbortOnDropHandle::new(task) })
    }

    pub(super) async fn watch(self: Arc<Self>, table: &str) -> Watch {
        let _ = timeout(START_TIMEOUT, self.watchers.first_try_over.cancelled()).await;
        let signal = Arc::default();
        {
            let mut by_table = self.watchers.by_table.lock();
            by_table.retain(|_, signals| {
                signals.retain(|signal| signal.strong_count() > 0);
                !signals.is_empty()
            });
            by_table.entry(table.to_owned()).or_default().push(Arc::downgrade(&signal));
        }
        Watch { signal, _listener: self }
    }
}

impl Watch {
    /// Clears the signal. If it was raised, gives a time that no new row is due before.
    pub fn take(&self) -> Option<Timestamp> {
        self.signal.earliest.lock().take()
    }

    /// Raises the signal, as a notification would.
    pub(crate) fn raise(&self, earliest: Timestamp) {
        self.signal.raise(earliest);
    }

    /// Waits until the signal is raised, and leaves it so.
    pub async fn raised(&self) {
        while self.signal.earliest.lock().is_none() {
            self.signal.raised.notified().await;
        }
    }
}

busway_core::brief_debug!(Watch);

impl Signal {
    fn raise(&self, time: Timestamp) {
        let mut earliest = self.earliest.lock();
        *earliest = Some(earliest.map_or(time, |earlier| earlier.min(time)));
        self.raised.notify_one();
    }
}

impl Watchers {
    fn raise(&self, payload: &str) {
        let (seconds, table) = payload.split_once(' ').unwrap_or(("", payload));
        let earliest = seconds.parse().map_or(Timestamp::MIN, Timestamp::from_unix_seconds);
        let by_table = self.by_table.lock();
        let signals = by_table.get(table).into_iter().flatten();
        signals.filter_map(Weak::upgrade).for_each(|signal| signal.raise(earliest));
    }

    fn raise_all(&self) {
        let by_table = self.by_table.lock();
        let signals = by_table.values().flatten();
        signals.filter_map(Weak::upgrade).for_each(|signal| signal.raise(Timestamp::MIN));
    }
}

async fn keep_listening(database: Database, watchers: Arc<Watchers>) {
    let address = database.address();
    let mut pauses = RECONNECT.build();
    loop {
        let opened = timeout(LISTEN_TIMEOUT, listen(&database)).await;
        // Notifications may have been missed while nobody listened, so wake every watch.
        if matches!(opened, Ok(Ok(Some(_)))) {
            watchers.raise_all();
        }
        watchers.first_try_over.cancel();
        match opened.unwrap_or_else(|elapsed| Err(BrokerError::unavailable(elapsed))) {
            Ok(Some(listener)) => {
                pauses = RECONNECT.build();
                pass_on(listener, &watchers).await;
                tracing::warn!(address, "lost the connection that listens; polling meanwhile");
            }
            Ok(None) => {
                tracing::info!(address, "a connection pooler cannot listen, so workers poll");
                return;
            }
            Err(error) => tracing::debug!(%error, "cannot listen"),
        }
        sleep(pauses.next().unwrap_or(HEARTBEAT)).await;
    }
}

/// Returns `None` behind a pooler, where LISTEN would stay on a backend that others use next.
async fn listen(database: &Database) -> Result<Option<PgListener>, BrokerError> {
    let pool = database.pool_of_one().await?;
    let listening = async {
        let mut listener = PgListener::connect_with(&pool).await?;
        if session::is_pooled(listener.acquire().await?).await? {
            return Ok(None);
        }
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        Ok(Some(listener))
    };
    listening.await.map_err(|cause| database.error("listen", &cause))
}

/// Returns once the connection is lost.
async fn pass_on(mut listener: PgListener, watchers: &Watchers) {
    loop {
        match timeout(HEARTBEAT, listener.try_recv()).await {
            Ok(Ok(Some(notification))) => watchers.raise(notification.payload()),
            Ok(_) => return,
            Err(_) => {
                let Ok(connection) = listener.acquire().await else { return };
                if !session::answers(connection).await {
                    return;
                }
            }
        }
    }
}
