use std::fmt;

/// A kind of message whose progress is followed apart, since the rest may flow while it is stuck.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Work {
    /// Commands that succeed.
    PlainJobs,
    /// Commands of a mebibyte.
    LargeJobs,
    /// Commands whose handler publishes an event.
    PublishingJobs,
    /// Commands that climb the ladder.
    FailingJobs,
    /// Commands with a delay.
    DelayedJobs,
    /// Commands with a schedule key.
    ScheduledJobs,
    /// Commands with a partition key.
    OrderedJobs,
    /// Commands with limits by key.
    LimitedJobs,
    /// Events.
    Events,
    /// Events with a delay.
    DelayedEvents,
    /// The debits and credits of transfers.
    Transfers,
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PlainJobs => "plain jobs",
            Self::LargeJobs => "large jobs",
            Self::PublishingJobs => "publishing jobs",
            Self::FailingJobs => "failing jobs",
            Self::DelayedJobs => "delayed jobs",
            Self::ScheduledJobs => "scheduled jobs",
            Self::OrderedJobs => "ordered jobs",
            Self::LimitedJobs => "limited jobs",
            Self::Events => "events",
            Self::DelayedEvents => "delayed events",
            Self::Transfers => "entries of transfers",
        })
    }
}
