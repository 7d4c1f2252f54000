//! `busway send` and `busway publish`.

mod input;
mod receipt;

use std::collections::BTreeSet;

use busway_core::admin::Admin;
use busway_core::error::Error;
use busway_core::send::{Many, Sending};
use busway_core::transport::Setup;

use super::args::{Messages, Servers};
use super::interrupt::Deferred;
use super::output::{self, Output};
use super::{endpoints, text, workers};
use crate::names;
use crate::problem::{Kind, Problem};
use input::Line;
use receipt::Receipt;

/// How many lines are under way between looks at the progress and for an interrupt.
const BATCH: usize = 2048;
const MOST_BAD_LINES_NAMED: usize = 10;

pub(super) enum Target {
    Endpoint { name: String, force: bool },
    Subscribers { force: bool },
}

struct Job {
    admin: Admin,
    target: Target,
    messages: Messages,
}

pub(super) async fn run(
    servers: &Servers,
    out: Output,
    target: Target,
    messages: Messages,
) -> Result<(), Problem> {
    let lines = match &messages.file {
        Some(path) => input::read(path)?,
        None => vec![Line { number: 1, body: messages.body.clone().into() }],
    };
    let job = Job { admin: servers.connect(Setup::Verify).await?, target, messages };
    job.check_target().await?;
    job.check_bodies(&lines)?;

    let (receipt, end) = job.send_all(&lines).await;
    let print = || out.result(job.sentence(receipt.sent), &receipt);
    match end {
        Ok(()) => print(),
        Err(problem) if job.messages.file.is_none() || problem.kind == Kind::BadInput => {
            Err(problem)
        }
        Err(problem) => {
            let _less_important = print();
            let is_partial = problem.kind == Kind::Broker && receipt.sent > 0;
            let kind = if is_partial { Kind::PartlyDone } else { problem.kind };
            Err(kind.because(format_args!("{problem}{}", receipt.shortfall())))
        }
    }
}

impl Job {
    async fn check_target(&self) -> Result<(), Problem> {
        let event = &self.messages.message_type;
        match &self.target {
            Target::Endpoint { name, force } => {
                names::find_endpoint(&self.admin, name).await?;
                if *force { Ok(()) } else { self.check_handler(name).await }
            }
            Target::Subscribers { force: true } => Ok(()),
            Target::Subscribers { force: false } => {
                let known = endpoints::subscribed_events(&self.admin).await?;
                known.contains(event).then_some(()).ok_or_else(|| {
                    Kind::NotFound.because(format_args!(
                        "no endpoint has a subscription to `{event}`; {}\nAdd --force to publish \
                         it to no one.",
                        names::hint(event, &known)
                    ))
                })
            }
        }
    }

    /// An endpoint with no worker may have any handler.
    async fn check_handler(&self, endpoint: &str) -> Result<(), Problem> {
        let (workers, command) =
            (workers::serving(&self.admin, endpoint).await?, &self.messages.message_type);
        let known =
            Vec::from_iter(BTreeSet::from_iter(workers.into_iter().flat_map(|it| it.types)));
        if known.is_empty() || known.contains(command) {
            return Ok(());
        }
        Err(Kind::NotFound.because(format_args!(
            "no worker of `{endpoint}` handles `{command}`; {}\nAdd --force to send it all the same.",
            names::hint(command, &known)
        )))
    }

    fn check_bodies(&self, lines: &[Line]) -> Result<(), Problem> {
        let check = |body| self.admin.check_json(&self.messages.message_type, body);
        if self.messages.file.is_none() {
            return Ok(check(self.messages.body.clone().into())?);
        }
        // A fault in the type is no line's.
        check("{}".into())?;
        let mut faults = lines.iter().filter_map(|line| match check(line.body.clone()).err()? {
            // Each body is parsed alone, so the parser's own line number would mislead.
            Error::Invalid { problem, .. } => {
                Some((line.number, problem.replace("at line 1 column", "at column")))
            }
            other => Some((line.number, other.to_string())),
        });
        let name = |(number, problem)| format!("\nline {number}: {problem}");
        let named: Vec<_> = faults.by_ref().take(MOST_BAD_LINES_NAMED).map(name).collect();
        match named.len() + faults.count() {
            0 => Ok(()),
            count => Err(Kind::BadInput.because(format_args!(
                "nothing was sent, because of {}; each line must be one whole JSON value, in \
                 UTF-8{}",
                text::counted(count, "bad line"),
                named.concat()
            ))),
        }
    }

    async fn send_all(&self, lines: &[Line]) -> (Receipt, Result<(), Problem>) {
        let interrupt = Deferred::new();
        let bar = output::progress("Sending", Some(lines.len() as u64));
        for (batch, start) in lines.chunks(BATCH).zip((0..).step_by(BATCH)) {
            let unsent = || Receipt::new(lines, start, &[]);
            if interrupt.has_arrived() {
                return (unsent(), Err(Kind::Interrupted.because("interrupted")));
            }
            match self.send(batch).await {
                Ok(()) => bar.inc(batch.len() as u64),
                Err(Error::PartlySent { failed, cause, .. }) => {
                    let failed = Vec::from_iter(failed.iter().map(|position| start + position));
                    let receipt = Receipt::new(lines, start + batch.len(), &failed);
                    return (receipt, Err((*cause).into()));
                }
                // The bodies have been checked, so the fault is in the options.
                Err(Error::Invalid { problem, .. }) => {
                    return (unsent(), Err(Kind::BadInput.because(problem)));
                }
                Err(error) => return (unsent(), Err(error.into())),
            }
        }
        (Receipt::new(lines, lines.len(), &[]), Ok(()))
    }

    async fn send(&self, batch: &[Line]) -> Result<(), Error> {
        let (admin, name) = (&self.admin, &self.messages.message_type);
        let bodies = batch.iter().map(|line| line.body.clone());
        match &self.target {
            Target::Endpoint { name: to, .. } => {
                self.with_options(admin.send_json(name, bodies).to(to)).await
            }
            Target::Subscribers { .. } => self.with_options(admin.publish_json(name, bodies)).await,
        }
    }

    fn with_options<'a, K>(&self, sending: Sending<'a, K, Many>) -> Sending<'a, K, Many> {
        let mut sending = sending.after(self.messages.after.unwrap_or_default());
        if let Some(id) = &self.messages.correlation_id {
            sending = sending.correlation_id(id);
        }
        match &self.messages.partition_key {
            Some(key) => sending.partition_key(key),
            None => sending,
        }
    }

    fn sentence(&self, sent: usize) -> String {
        let done = match &self.target {
            Target::Endpoint { name: to, .. } => {
                format!("Sent {} to {to}", text::counted(sent, "command"))
            }
            Target::Subscribers { .. } => format!("Published {}", text::counted(sent, "event")),
        };
        match self.messages.after.filter(|_| sent > 0) {
            Some(delay) => format!("{done}, due in {}.", text::duration(delay)),
            None => format!("{done}."),
        }
    }
}
