/// A kind of work with its own share of connections, so that it does not wait behind another kind.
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

    pub(super) fn most_connections(self) -> usize {
        match self {
            Self::Leases | Self::Writes => 4,
            Self::DurableLeases => 1,
            Self::Admin => 2,
        }
    }

    pub(super) fn profile(self) -> Profile {
        match self {
            Self::Leases => Profile::Leases,
            Self::DurableLeases | Self::Writes => Profile::Durable,
            Self::Admin => Profile::Admin,
        }
    }
}

/// How a connection is set up. Any connection can change to any profile, in one round trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Profile {
    Leases,
    Durable,
    Admin,
    /// The server's defaults, for handlers' transactions.
    Handlers,
}

impl Profile {
    /// The server's settings for a lane's statements.
    pub(super) fn settings(self) -> impl Iterator<Item = &'static str> {
        // Without a timeout, each call that we gave up on would leave a backend waiting.
        // Behind a pooler, so would each process that froze before its COMMIT.
        const COMMON: &[&str] =
            &["jit = off", "lock_timeout = '5s'", "idle_in_transaction_session_timeout = '10s'"];
        // A queue can grow a millionfold between two runs of ANALYZE, so plans must not depend on
        // statistics. Each statement names its rows by an indexed condition and joins only sets the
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
