//! `busway trace`.

use busway_core::admin::Admin;
use busway_core::history::Entry;

use super::output::Column::{self, Left};
use super::output::{self, Output};
use super::text;
use crate::problem::{Kind, Problem};
use crate::view::Time;

const COLUMNS: &[Column<Entry<'static>>] = &[
    Left("TIME", |it| format!("{:.3}", Time::from(it.time).0)),
    Left("EVENT", |it| text::word(it.event)),
    Left("TYPE", |it| it.message_type.to_string()),
    Left("ENDPOINT", |it| it.endpoint.as_deref().unwrap_or("its subscribers").to_owned()),
    Left("ID", |it| it.id.to_string()),
    Left("PROCESS", |it| it.process.to_string()),
    Left("DETAIL", |it| {
        text::cut(it.error.as_deref().or(it.body.as_deref()).unwrap_or_default(), 100)
    }),
];

pub(super) async fn run(admin: &Admin, out: Output, term: &str) -> Result<(), Problem> {
    let trace = admin.trace(term.trim()).await?;
    if trace.entries.is_empty() {
        return Err(Kind::NotFound.because(format_args!(
            "the history has no id or key `{term}`; only a bus that connects with `.history(..)` keeps any"
        )));
    }
    out.rows(&trace.entries, COLUMNS)?;
    if trace.is_cut {
        output::note("There are more entries than these, which are the latest.");
    }
    Ok(())
}
