//! Recurring messages.

use busway_core::admin::Admin;
use clap::Subcommand;
use serde_json::json;

use super::args::count;
use super::output::Column::{self, Left};
use super::output::Output;
use super::{stored, text};
use crate::problem::{Kind, Problem};
use crate::view::Recurring;

#[derive(Subcommand)]
pub(super) enum Schedules {
    /// List the schedules, with the soonest tick first
    List {
        /// How many to list
        #[arg(long, short = 'n', default_value = "50", value_parser = count)]
        limit: usize,
    },
    /// Remove a schedule that was made at run time
    Remove {
        /// The schedule's name
        name: String,
    },
}

const COLUMNS: &[Column<Recurring>] = &[
    Left("NAME", |it| it.name.clone()),
    Left("RULE", |it| it.rule.clone()),
    Left("NEXT TICK", |it| {
        it.next_tick.map_or("never".into(), |at| format!("{:.0} ({})", at.0, text::from_now(at)))
    }),
    Left("TYPE", |it| it.message_type.clone().unwrap_or_default()),
];

pub(super) async fn run(admin: &Admin, out: Output, command: Schedules) -> Result<(), Problem> {
    match command {
        Schedules::List { limit } => stored::list(out, admin.schedules().await?, limit, COLUMNS, "schedules"),
        Schedules::Remove { name } if admin.unschedule(&name).await? => {
            out.result(format_args!("Removed {name}."), json!({"removed": name}))
        }
        Schedules::Remove { name } => Err(Kind::NotFound.because(format_args!(
            "no schedule `{name}` was made at run time; one that an endpoint declares is removed in its code"
        ))),
    }
}
