//! The command line. Its doc comments are the help.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use busway_core::envelope::DeadReason;
use clap::{Args, Parser, Subcommand, ValueHint};
use jiff::{Span, SpanRelativeTo};

const EXIT_CODES: &str = "\
Exit codes:
  0  done                           4  the broker or the store failed
  1  declined, or another failure   5  partly done
  2  bad input; nothing was done    6  a risk or a breaking change
  3  not found                    130  interrupted";

/// See what is stuck on a Busway bus, and mend it.
#[derive(Parser)]
#[command(name = "busway", version, after_help = EXIT_CODES)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    pub(super) servers: Servers,
    /// Print JSON Lines in place of tables
    #[arg(long, global = true, display_order = 102)]
    pub(super) json: bool,
}

#[derive(Args)]
pub(super) struct Servers {
    /// The broker: sqlite://, amqp://, nats://, redis:// or postgres://
    #[arg(long, global = true, env = "BUSWAY_URL", hide_env_values = true, display_order = 100)]
    pub(super) url: Option<String>,
    /// The store, if the application names one: sqlite://, redis:// or postgres://
    #[arg(long, global = true, env = "BUSWAY_STORE", hide_env_values = true)]
    #[arg(value_name = "URL", display_order = 101)]
    pub(super) store: Option<String>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Count each endpoint's messages, and show its subscriptions
    Status {
        /// Only this endpoint
        endpoint: Option<String>,
    },
    /// Show the first messages that are ready for an endpoint
    Peek {
        /// The endpoint's name
        endpoint: String,
        /// How many to show
        #[arg(long, short = 'n', default_value = "10", value_parser = count)]
        limit: usize,
    },
    /// Look at, replay and purge dead letters
    #[command(subcommand)]
    Dead(Dead),
    /// Send commands to an endpoint
    Send {
        /// An endpoint that exists
        endpoint: String,
        #[command(flatten)]
        messages: Messages,
        /// Send even if the endpoint's workers have no handler for the type
        #[arg(long)]
        force: bool,
    },
    /// Publish events to their subscribers
    Publish {
        #[command(flatten)]
        messages: Messages,
        /// Publish even if no endpoint subscribes to the type
        #[arg(long)]
        force: bool,
    },
    /// Show what happened in the conversations that have an id or a key
    Trace {
        /// A message's id, a correlation id, a partition key or an idempotency key
        #[arg(value_parser = not_empty)]
        term: String,
    },
    /// List, show and cancel tracked jobs
    #[command(subcommand)]
    Jobs(super::jobs::Jobs),
    /// List the workers that are running
    Workers,
    /// End the subscriptions of an endpoint that is gone, and delete its messages, after asking
    Retire {
        /// The endpoint's name
        endpoint: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// List, cancel or run the messages that wait under a schedule key
    #[command(subcommand)]
    Scheduled(Scheduled),
    /// List and remove recurring messages
    #[command(subcommand)]
    Schedules(super::schedules::Schedules),
    /// See why the messages under an endpoint's keys wait, and pause or purge one key
    #[command(subcommand)]
    Keys(super::keys::Keys),
    /// Copy events into an endpoint's queue from now on
    Subscribe {
        #[command(flatten)]
        subscriptions: Subscriptions,
        /// Subscribe even if a type looks like a slip for another
        #[arg(long)]
        force: bool,
    },
    /// Stop copying events into an endpoint's queue
    Unsubscribe(Subscriptions),
    /// Make an endpoint's workers stop taking messages
    Pause {
        /// The endpoint's name
        endpoint: String,
    },
    /// Let a paused endpoint's workers go on
    Resume {
        /// The endpoint's name
        endpoint: String,
    },
    /// Move to this bus the messages that the store holds for another, which is gone
    Adopt {
        /// The other bus; without it, list each bus that has messages in the store
        #[arg(value_parser = not_empty)]
        from: Option<String>,
        /// Move them to this bus, such as memory:PROGRAM, in place of the one at --url
        #[arg(long, value_name = "BUS", requires = "from", value_parser = not_empty)]
        into: Option<String>,
    },
    /// List unfinished sagas, those that have waited longest first
    Sagas {
        /// Only the sagas of this name
        name: Option<String>,
        /// Show the whole state of the one with this key
        key: Option<String>,
        /// How many to list
        #[arg(long, short = 'n', default_value = "50", value_parser = count)]
        limit: usize,
    },
    /// Create what a bus needs, with these endpoints and subscriptions, ahead of a deploy
    Setup {
        /// For example: billing mail=shop.order_placed,shop.order_paid
        #[arg(value_name = "ENDPOINT[=TYPE,...]")]
        endpoints: Vec<String>,
        /// Also create their queues for high and low priorities
        #[arg(long, requires = "endpoints")]
        priorities: bool,
    },
    /// Check the connection, the versions, and settings that can lose messages
    Doctor,
    /// Compare versions of a service's messages
    #[command(subcommand)]
    Contracts(super::contracts::Contracts),
    /// Serve the dashboard
    Ui(Ui),
    /// Print a shell's completions
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub(super) enum Dead {
    /// List dead letters, oldest first; 20 by default
    List {
        #[command(flatten)]
        letters: Letters,
        /// List every one that matches
        #[arg(long, conflicts_with = "limit")]
        all: bool,
    },
    /// Show dead letters with their error, headers and body; one by default
    Show(Letters),
    /// Move dead letters back to their queue; safe to interrupt
    Replay(Letters),
    /// Replay one dead letter with another body
    Edit {
        /// The endpoint's name
        endpoint: String,
        /// The dead letter's id
        id: String,
        /// Its new body
        #[arg(value_name = "JSON")]
        body: String,
    },
    /// Delete dead letters for good, after asking
    Purge {
        #[command(flatten)]
        letters: Letters,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
pub(super) struct Letters {
    /// The endpoint's name
    #[arg(required_unless_present = "parked")]
    pub(super) endpoint: Option<String>,
    /// The same as --id
    #[arg(value_name = "ID", value_parser = not_empty)]
    of_id: Vec<String>,
    /// In place of an endpoint: the messages that the broker refused from the store
    #[arg(long, conflicts_with = "endpoint")]
    pub(super) parked: bool,
    /// Only those of this type
    #[arg(long = "type", value_name = "TYPE", value_parser = not_empty)]
    pub(super) message_type: Option<String>,
    /// Only those that died for this reason
    #[arg(long, ignore_case = true, value_parser = DeadReason::ALL.map(DeadReason::as_str))]
    pub(super) reason: Option<String>,
    /// Only those whose error holds this text, in any letter case
    #[arg(long, value_name = "TEXT", value_parser = not_empty)]
    pub(super) error: Option<String>,
    /// Only those that died at least this long ago, such as 2h or 7d
    #[arg(long, value_name = "AGE", value_parser = duration)]
    pub(super) older_than: Option<Duration>,
    /// Only those that died less than this long ago
    #[arg(long, value_name = "AGE", value_parser = duration)]
    pub(super) newer_than: Option<Duration>,
    /// Only those with this id; may be repeated
    #[arg(long, value_parser = not_empty)]
    id: Vec<String>,
    /// Only the oldest that match, up to this many
    #[arg(long, short = 'n', value_parser = count)]
    pub(super) limit: Option<usize>,
}

impl Letters {
    pub(super) fn ids(&self) -> BTreeSet<&str> {
        self.of_id.iter().chain(&self.id).map(String::as_str).collect()
    }
}

#[derive(Args)]
pub(super) struct Messages {
    /// The message's wire name
    #[arg(value_name = "TYPE", value_parser = wire_name)]
    pub(super) message_type: String,
    /// The message's body
    #[arg(value_name = "JSON", default_value = "{}")]
    pub(super) body: String,
    /// JSON Lines, one body a line; `-` is standard input
    #[arg(long, short, conflicts_with = "body", value_hint = ValueHint::FilePath)]
    pub(super) file: Option<PathBuf>,
    /// Deliver no sooner than this from now, such as 15m
    #[arg(long, value_name = "DELAY", value_parser = duration)]
    pub(super) after: Option<Duration>,
    /// Give every message this key, which also stores a file's lines in order
    #[arg(long, value_name = "KEY", value_parser = not_empty)]
    pub(super) partition_key: Option<String>,
    /// Make every message part of this conversation
    #[arg(long, value_name = "ID", value_parser = not_empty)]
    pub(super) correlation_id: Option<String>,
}

#[derive(Subcommand)]
pub(super) enum Scheduled {
    /// List the messages that can still be cancelled, soonest first
    List {
        /// How many to list
        #[arg(long, short = 'n', default_value = "50", value_parser = count)]
        limit: usize,
    },
    /// Remove the message that waits under a key
    Cancel {
        /// The schedule key
        key: String,
    },
    /// Make the message that waits under a key due now
    Run {
        /// The schedule key
        key: String,
    },
}

#[derive(Args)]
pub(super) struct Subscriptions {
    /// An endpoint that exists
    pub(super) endpoint: String,
    /// The events' wire names
    #[arg(value_name = "TYPE", required = true, value_parser = wire_name)]
    pub(super) events: Vec<String>,
}

#[derive(Args)]
pub(super) struct Ui {
    /// Where to listen; any address but loopback needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8640")]
    pub(super) bind: SocketAddr,
    /// A secret of 16 characters or more, which the page asks for
    #[arg(long, env = "BUSWAY_UI_TOKEN", hide_env_values = true)]
    pub(super) token: Option<String>,
    /// Also answer to this host name; needs a token, and may be repeated
    #[arg(long, value_name = "NAME", requires = "token")]
    pub(super) allow_host: Vec<String>,
    /// Refuse every change
    #[arg(long)]
    pub(super) read_only: bool,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<Span>().ok();
    span.and_then(|span| {
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    })
    .ok_or("give a number with a unit of ms, s, m, h, d or w, such as 15m or 1h30m")
}

pub(super) fn count(text: &str) -> Result<usize, &'static str> {
    let count = text.parse::<u32>().ok().filter(|count| *count > 0);
    count.map(|count| count as usize).ok_or("give a whole number from 1 to 4294967295")
}

/// A script's unset variable must not widen a purge to everything.
fn not_empty(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

fn wire_name(text: &str) -> Result<String, &'static str> {
    if text.trim_start().starts_with(['{', '[', '"']) {
        return Err("this looks like a body; the message's type comes before it");
    }
    not_empty(text)
}
