use std::time::Duration;

use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::Database;
use super::session::Session;

/// After this long unused a connection is checked, so that a send is not lost to a stale one.
const CHECK_AFTER: Duration = Duration::from_secs(1);
/// After this long unused it is closed, so that a burst does not hold connections for good.
const CLOSE_AFTER: Duration = Duration::from_secs(60);

/// A kind of work with connections of its own, so that it never waits behind another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Fetching, renewing and settling. Commits do not wait for the disk, since all that a crash
    /// can cause by undoing one is a redelivery.
    Leases,
    /// Fetching that a crash must not undo.
    DurableLeases,
    /// Sends, marks and changes to waiting lists.
    Writes,
    /// Setting up, counting and upkeep, which may be slow.
    Admin,
}

impl Lane {
    pub(super) const ALL: [Self; 4] =
        [Self::Leases, Self::DurableLeases, Self::Writes, Self::Admin];

    fn most_connections(self) -> usize {
        match self {
            Self::Leases | Self::Writes => 4,
            Self::DurableLeases => 1,
            Self::Admin => 2,
        }
    }

    /// The server's settings for this lane's statements.
    pub(super) fn settings(self) -> impl Iterator<Item = &'static str> {
        // Without a timeout, each call that we gave up on would leave a backend waiting.
        // Behind a pooler, so would each process that froze before its COMMIT.
        const COMMON: &[&str] =
            &["jit = off", "lock_timeout = '5s'", "idle_in_transaction_session_timeout = '10s'"];
        // A queue grows a millionfold between two looks by ANALYZE, so statistics must play no
        // part. Each statement names its rows by an indexed condition and joins only sets the
        // size of a batch, which leaves one plan: an index scan and hash joins.
        const FIXED_PLANS: &[&str] = &[
            "plan_cache_mode = force_generic_plan",
            "enable_seqscan = off",
            "enable_bitmapscan = off",
            "enable_nestloop = off",
            "enable_mergejoin = off",
            "max_parallel_workers_per_gather = 0",
        ];
        let plans = if self == Self::Admin { &[] } else { FIXED_PLANS };
        let commits = (self == Self::Leases).then_some("synchronous_commit = off");
        COMMON.iter().chain(plans).copied().chain(commits)
    }
}

/// A lane's connections, opened as they are needed.
///
/// sqlx's pool pings at each release, and takes back a connection whose call was cancelled.
pub(super) struct Connections {
    lane: Lane,
    room: Semaphore,
    /// With the time of its last use, the latest last.
    idle: Mutex<Vec<(Session, Instant)>>,
}

impl Connections {
    pub(super) fn new(lane: Lane) -> Self {
        Self { lane, room: Semaphore::new(lane.most_connections()), idle: Mutex::default() }
    }

    pub(super) async fn lend(&self, database: &Database) -> Result<Loan<'_>, BrokerError> {
        let permit = self.room.acquire().await.map_err(BrokerError::unavailable)?;
        let session = match self.reuse().await {
            Some(session) => session,
            // Boxed, because a handshake is a large future that few calls need.
            None => Box::pin(Session::open(database, self.lane)).await?,
        };
        Ok(Loan { session, home: self, _permit: permit })
    }

    pub(super) fn forget_idle(&self) {
        self.idle.lock().clear();
    }

    async fn reuse(&self) -> Option<Session> {
        let now = Instant::now();
        let (mut session, last_used) = {
            let mut idle = self.idle.lock();
            idle.retain(|(_, last_used)| now - *last_used < CLOSE_AFTER);
            idle.pop()?
        };
        (now - last_used < CHECK_AFTER || session.answers().await).then_some(session)
    }
}

/// A lent connection. Dropping this without [`keep`](Self::keep) closes it.
pub(super) struct Loan<'a> {
    pub(super) session: Session,
    home: &'a Connections,
    _permit: SemaphorePermit<'a>,
}

impl Loan<'_> {
    pub(super) fn keep(self) {
        self.home.idle.lock().push((self.session, Instant::now()));
    }
}
