//! Tracked jobs.

use busway_core::admin::Admin;
use busway_core::jobs::JobStatus;
use clap::Subcommand;
use serde_json::json;

use super::args::count;
use super::output::Column::{self, Left, Right};
use super::output::Output;
use super::{stored, text};
use crate::problem::{Kind, Problem};
use crate::view::Search;

const PAGE: usize = 500;
const STATES: [&str; 7] =
    ["waiting", "running", "retrying", "done", "failed", "cancelled", "skipped"];

#[derive(Subcommand)]
pub(super) enum Jobs {
    /// List tracked jobs
    List {
        /// Only those that hold this text, in any letter case
        search: Option<String>,
        /// Only those in this state
        #[arg(long, ignore_case = true, value_parser = STATES)]
        state: Option<String>,
        /// How many to list
        #[arg(long, short = 'n', default_value = "50", value_parser = count)]
        limit: usize,
    },
    /// Show one job
    Show {
        /// The job's id
        id: String,
    },
    /// Keep a job from running, or tell it to stop
    Cancel {
        /// The job's id
        id: String,
    },
}

const COLUMNS: &[Column<JobStatus>] = &[
    Left("ID", |it| it.id.clone()),
    Left("TYPE", |it| it.message_type.clone()),
    Left("ENDPOINT", |it| it.endpoint.clone()),
    Left("STATE", |it| text::word(it.state)),
    Right("ATTEMPT", |it| it.attempt.to_string()),
    Left("UPDATED", |it| text::from_now(it.updated.into())),
    Left("DETAIL", |it| {
        let detail = [&it.result, &it.error, &it.progress].into_iter().flatten().next();
        detail.map(|detail| text::cut(detail, 100)).unwrap_or_default()
    }),
];

pub(super) async fn run(admin: &Admin, out: Output, command: Jobs) -> Result<(), Problem> {
    match command {
        Jobs::List { search, state, limit } => {
            let search = Search::new(search.as_deref().unwrap_or_default());
            let is_wanted = |job: &JobStatus| {
                state.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(&text::word(job.state)))
                    && search.finds(job)
            };
            let (mut jobs, mut after) = (Vec::new(), None);
            loop {
                let page = admin.jobs(after, PAGE).await?;
                jobs.extend(page.jobs.into_iter().filter(is_wanted));
                after = page.next;
                if after.is_none() || jobs.len() > limit {
                    return stored::list(out, jobs, limit, COLUMNS, "such jobs");
                }
            }
        }
        Jobs::Show { id } => out.rows(&[status(admin, &id).await?], COLUMNS),
        Jobs::Cancel { id } => {
            let was_in_time = admin.job(&id).cancel().await?;
            let job = status(admin, &id).await?;
            let state = text::word(job.state);
            if !was_in_time {
                return Err(
                    Kind::Other.because(format_args!("the job has already ended: it is {state}"))
                );
            }
            let sentence =
                if job.state.has_ended() { "Cancelled it." } else { "Told its handler to stop." };
            out.result(sentence, json!({"cancelled": job.id, "state": state}))
        }
    }
}

async fn status(admin: &Admin, id: &str) -> Result<JobStatus, Problem> {
    admin.job(id).status().await?.ok_or_else(|| {
        Kind::NotFound.because(format_args!(
            "there is no job `{id}`: it was not tracked, or its status has expired"
        ))
    })
}
