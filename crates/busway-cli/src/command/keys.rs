//! The keys under which an endpoint's messages wait for their limits or their order.

use busway_core::admin::Admin;
use clap::{Args, Subcommand};
use serde_json::json;

use super::args::count;
use super::output::Column::{self, Left, Right};
use super::output::Output;
use super::{confirm, stored, text};
use crate::names;
use crate::problem::Problem;
use crate::view::{HeldKey, Message};

#[derive(Subcommand)]
pub(super) enum Keys {
    /// List the deepest keys and the paused ones, and say why each waits
    List {
        /// The endpoint's name
        endpoint: String,
        /// How many to list
        #[arg(long, short = 'n', default_value = "20", value_parser = count)]
        limit: usize,
    },
    /// Show the first messages that wait under a key
    Peek {
        #[command(flatten)]
        key: Key,
        /// How many to show
        #[arg(long, short = 'n', default_value = "10", value_parser = count)]
        limit: usize,
    },
    /// Keep a key's messages waiting, while those of other keys run
    Pause(Key),
    /// Let a paused key's messages run
    Resume(Key),
    /// Delete the messages that wait under a key for good, after asking
    Purge {
        #[command(flatten)]
        key: Key,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
pub(super) struct Key {
    /// The endpoint's name
    endpoint: String,
    /// A key of one of its limits, or a partition key
    key: String,
}

const KEYS: &[Column<HeldKey>] = &[
    Left("KEY", |it| it.key.clone()),
    Right("WAITING", |it| it.waiting.to_string()),
    Left("WHY", |it| it.reason.clone()),
];

pub(super) const MESSAGES: &[Column<Message>] = &[
    Left("ID", |it| it.id.clone().unwrap_or_default()),
    Left("TYPE", |it| it.message_type.clone().unwrap_or_default()),
    Left("BODY", |it| text::cut(&json!(it)["body"].to_string(), 100)),
];

pub(super) async fn run(admin: &Admin, out: Output, command: Keys) -> Result<(), Problem> {
    let (Keys::List { endpoint, .. }
    | Keys::Peek { key: Key { endpoint, .. }, .. }
    | Keys::Pause(Key { endpoint, .. })
    | Keys::Resume(Key { endpoint, .. })
    | Keys::Purge { key: Key { endpoint, .. }, .. }) = &command;
    names::find_endpoint(admin, endpoint).await?;
    match &command {
        Keys::List { limit, .. } => {
            let keys = admin.keys(endpoint, *limit).await?;
            stored::list(out, keys, usize::MAX, KEYS, "keys under which messages wait")
        }
        Keys::Peek { key: Key { key, .. }, limit } => {
            let messages = admin.peek_key(endpoint, key, limit + 1).await?;
            stored::list(
                out,
                Vec::from_iter(&messages),
                *limit,
                MESSAGES,
                "messages under that key",
            )
        }
        Keys::Pause(Key { key, .. }) | Keys::Resume(Key { key, .. }) => {
            let paused = matches!(command, Keys::Pause(_));
            admin.set_key_paused(endpoint, key, paused).await?;
            let state = if paused { "paused" } else { "resumed" };
            out.result(format_args!("{key} is {state}."), json!({"key": key, "paused": paused}))
        }
        Keys::Purge { key: Key { key, .. }, yes } => {
            if !yes {
                confirm::deletion(format_args!(
                    "the messages of {endpoint} that wait under {key}"
                ))?;
            }
            let purged = admin.purge_key(endpoint, key).await?;
            let messages = text::counted(purged as usize, "message");
            out.result(format_args!("Purged {messages}."), json!({"purged": purged}))
        }
    }
}
