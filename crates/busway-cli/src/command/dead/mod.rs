//! `busway dead`.

mod print;
mod walk;

use busway_core::admin::{Action, Admin};
use serde_json::json;

use super::args::{Dead, Letters};
use super::output::{self, Output};
use super::text;
use crate::names;
use crate::problem::{Kind, Problem};
use crate::view::Letter;
use walk::Walk;

const LISTED_BY_DEFAULT: usize = 20;

pub(super) async fn run(admin: &Admin, out: Output, command: Dead) -> Result<(), Problem> {
    match command {
        Dead::List { mut letters, all } => {
            letters.limit = letters.limit.or((!all).then_some(LISTED_BY_DEFAULT));
            look(admin, out, &letters, print::table).await.map(drop)
        }
        Dead::Show(mut letters) => {
            letters.limit = letters.limit.or(Some(letters.ids().len().max(1)));
            match look(admin, out, &letters, print::in_full).await? {
                0 => Err(Kind::NotFound.because("there is no dead letter to show")),
                _ => Ok(()),
            }
        }
        Dead::Replay(letters) => change(admin, out, &letters, Action::Replay).await,
        Dead::Edit { endpoint, id, body } => {
            names::find_endpoint(admin, &endpoint).await?;
            if !admin.dead_letters(&endpoint).id(&id).replay_edited(body.into()).await? {
                return Err(
                    Kind::NotFound.because(format_args!("`{endpoint}` has no dead letter `{id}`"))
                );
            }
            out.result(format_args!("Replayed {id} with its new body."), json!({"replayed": 1}))
        }
        Dead::Purge { mut letters, yes } => {
            if !yes {
                // Letters come oldest first, so this spares those that die while the question waits.
                letters.limit = Some(confirm_purge(admin, &letters).await?);
            }
            change(admin, out, &letters, Action::Purge).await
        }
    }
}

async fn look(
    admin: &Admin,
    out: Output,
    letters: &Letters,
    print: fn(Output, &[Letter]) -> Result<(), Problem>,
) -> Result<usize, Problem> {
    let walk = Walk::new(admin, letters).await?;
    let mut rows = Vec::new();
    let flush = |rows: &mut Vec<Letter>| print(out, &std::mem::take(rows));
    let walked = walk.run(Action::List, |page, is_last| {
        rows.extend(page.iter().map(Letter::from));
        // Small pages are gathered, so that a short list is one table.
        if is_last || out.json || rows.len() >= 100 { flush(&mut rows) } else { Ok(()) }
    });
    let (count, end) = walked.await;
    end?;
    match walk.total {
        _ if count == 0 => out.remark("No dead letter matches."),
        _ if !letters.ids().is_empty() || letters.limit != Some(count) => {}
        _ if walk.is_filtered() => output::note(format_args!(
            "Stopped at {count}: more may match, and --limit gives them."
        )),
        Some(total) if total > count as u64 => {
            let total = text::counted(total as usize, "dead letter");
            output::note(format_args!("Stopped at {count} of {total}: --limit gives more."));
        }
        _ => {}
    }
    Ok(count)
}

async fn change(
    admin: &Admin,
    out: Output,
    letters: &Letters,
    action: Action,
) -> Result<(), Problem> {
    let (count, end) = Walk::new(admin, letters).await?.run(action, |_, _| Ok(())).await;
    let (done, json) = match action {
        Action::Replay => ("Replayed", json!({"replayed": count})),
        _ => ("Purged", json!({"purged": count})),
    };
    let printed = out.result(format_args!("{done} {}.", text::counted(count, "dead letter")), json);
    end.map_err(|problem| match problem.kind {
        Kind::Broker if count > 0 => Kind::PartlyDone.because(format_args!(
            "{problem}\nThe page that was under way may be done too. Run this again for the rest."
        )),
        _ => problem,
    })?;
    printed
}

/// Asks, and gives the number that was agreed to.
async fn confirm_purge(admin: &Admin, letters: &Letters) -> Result<usize, Problem> {
    let walk = Walk::new(admin, letters).await?;
    super::confirm::need_terminal()?;
    let count = walk.count().await?;
    if count == 0 {
        return Ok(0);
    }
    let source = letters.endpoint.as_deref().unwrap_or("the store");
    super::confirm::deletion(format_args!("{} of {source}", text::counted(count, "dead letter")))?;
    Ok(count)
}
