use clap::{ArgGroup, Parser, ValueEnum};

use crate::Broker;

/// Sends numbered messages (plain, delayed, failing, fanned out, ordered, large) while it kills,
/// stops and pauses workers and cuts, stalls and delays connections, and then audits what became of
/// each. It fails if one is lost, early, out of order or dead without cause, if work stalls, if a
/// worker's memory grows, or if a worker exits by itself.
#[derive(Parser)]
#[command(name = "scripts/soak", bin_name = "scripts/soak")]
#[command(group(ArgGroup::new("target").required(true)))]
#[expect(missing_debug_implementations, reason = "the URLs hold passwords")]
pub struct Plan {
    /// Start a throwaway broker of this kind, and also fill, pause, kill and restart it
    ///
    /// Redis reaches its `maxmemory`, and a queue of RabbitMQ or NATS its greatest length.
    /// PostgreSQL runs out of connections while a snapshot is held. Workers must drain what is
    /// there all the same. RabbitMQ and NATS get a Redis as their store, which is harmed too.
    /// With BUSWAY_NEWER set, it is the newer version that `scripts/brokers --newer` installs.
    #[arg(long, group = "target")]
    pub(super) broker: Option<Broker>,

    /// Use this broker, which is never filled, paused, killed or restarted
    ///
    /// The URL has one host and no TLS, since connections pass through a loopback proxy. The soak
    /// loads the broker fully, declares three endpoints named `faults-..`, and leaves
    /// them behind, empty. Two soaks at once need a virtual host, prefix or database each.
    /// A sqlite:// URL has no connections to harm, so only its workers suffer.
    #[arg(long, group = "target")]
    pub(super) url: Option<String>,

    /// With --url: use this store, which is never harmed either
    #[arg(long, conflicts_with = "broker")]
    pub(super) store: Option<String>,

    /// Send this many transfers through `Tx` in place of messages, and check every balance
    ///
    /// A tenth are sent twice, and workers are also killed around their commits. The store is
    /// PostgreSQL, which --broker starts too. The table `faults_accounts` in it is replaced.
    #[arg(long, conflicts_with = "seconds", value_parser = clap::value_parser!(u64).range(1..1 << 32))]
    pub(super) transfers: Option<u64>,

    /// Send with packing
    #[arg(long)]
    pub(super) packing: bool,

    /// How long to send and cause faults
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) seconds: u32,

    /// Seed the choice of messages and faults, whose timing still varies [default: random]
    #[arg(long)]
    pub(super) seed: Option<u64>,

    /// After the last fault, count a message as lost once none has ended for this many seconds
    ///
    /// The default allows for RabbitMQ 3.10, which holds some delayed messages back for three
    /// minutes after a restart.
    #[arg(long, default_value_t = 240)]
    pub(super) patience: u32,

    /// Fail if the oldest messages of one kind make no progress for this many seconds
    ///
    /// The time does not run while a server is dead or paused, nor for 5 seconds after. A restart of
    /// RabbitMQ 3.10 also excuses its delays and retries for 200 seconds, and a full queue its
    /// delayed events.
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) stall: u32,

    /// Fail if a worker ever holds more than this many MiB
    ///
    /// One worker is never restarted. The soak also fails if the least memory that this one holds
    /// rises by over 8 MiB from the first third of the run to the second, and again to the last.
    #[arg(long, default_value_t = 256)]
    pub(super) memory: u64,

    /// Break a guarantee on purpose, to see the audit fail
    #[arg(long)]
    pub(super) flaw: Option<Flaw>,

    /// Show each fault, and what the workers log
    #[arg(long)]
    pub(super) verbose: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Flaw {
    /// Workers acknowledge a message half a second before they handle it
    AcksEarly,
    /// Delays are a quarter shorter than was asked
    FiresEarly,
    /// Workers run messages with one key side by side
    NoOrder,
    /// Workers have no limits by key
    NoLimits,
    /// One endpoint does nothing for a while, and then catches up
    Stalls,
    /// Workers keep 4 MiB more each second
    Leaks,
    /// With --transfers: a duplicate has an id of its own
    NewIds,
}
