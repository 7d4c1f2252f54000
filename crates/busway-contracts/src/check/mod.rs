//! Compares two documents.
//!
//! In a deploy, the new version reads what the old one left in queues, and the old version reads
//! what the new one sends until its last worker stops. So each body is compared both ways.

mod document;
mod fit;
mod limits;
mod shape;

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::Value;

use document::{Body, Document};
use fit::{Comparison, Misfit};

/// A change that breaks a message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Break {
    /// The message's wire name.
    pub message: String,
    /// Whether it is in the message's reply.
    pub in_reply: bool,
    /// The path to the field, such as `lines[].cents`. It is empty for the whole message.
    pub field: String,
    /// What it breaks.
    pub harm: Harm,
    /// What changed.
    pub change: String,
}

/// What a change breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    /// The new version cannot read what the old one wrote.
    QueuedMessages,
    /// The old version cannot read what the new one writes.
    RunningConsumers,
}

/// Why two documents cannot be compared.
#[derive(Debug, thiserror::Error)]
#[error("the {version} document {problem}")]
pub struct CheckError {
    version: Version,
    problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Version {
    Old,
    New,
}

/// Finds each change from `old` to `new` that would break queued messages or a running consumer.
///
/// Both are documents that `Contract` exported. Where it cannot tell that a change to a schema is
/// safe, it counts as a break.
pub fn check(old: &Value, new: &Value) -> Result<Vec<Break>, CheckError> {
    let (old, new) = (Document::read(old, Version::Old)?, Document::read(new, Version::New)?);
    let mut check = Check {
        backward: Comparison::new(old.source, new.source),
        forward: Comparison::new(new.source, old.source),
        breaks: BTreeSet::new(),
    };
    for (name, before) in &old.messages {
        let Some(after) = new.messages.get(name) else {
            check.whole(name, "it is gone: keep its name as an `alias`, or `upcast` from its type");
            continue;
        };
        if before.kind != after.kind {
            check.whole(name, format_args!("it changed from {} to {}", before.kind, after.kind));
        }
        // Nothing is written under an alias.
        check.bodies(name, false, before.body, after.body, !after.is_alias)?;
    }
    for (place @ (endpoint, name), before) in &old.operations {
        match (new.operations.get(place), endpoint) {
            (Some(after), _) => check.bodies(name, true, *before, *after, true)?,
            (None, Some(endpoint)) if new.messages.contains_key(name) => {
                check.whole(name, format_args!("the endpoint `{endpoint}` no longer takes it"));
            }
            (None, _) => {}
        }
    }
    Ok(check.breaks.into_iter().collect())
}

struct Check<'a> {
    backward: Comparison<'a>,
    forward: Comparison<'a>,
    breaks: BTreeSet<Break>,
}

impl Check<'_> {
    fn whole(&mut self, message: &str, change: impl Display) {
        let misfit = Misfit { field: String::new(), change: change.to_string() };
        self.add(message, false, Harm::QueuedMessages, vec![misfit]);
    }

    fn bodies(
        &mut self,
        message: &str,
        in_reply: bool,
        old: Body<'_>,
        new: Body<'_>,
        is_written: bool,
    ) -> Result<(), CheckError> {
        // Whatever the old version reads may be queued, from a still older or a foreign sender.
        for queued in [old.read, old.written] {
            let misfits = self.backward.misfits(queued, new.read)?;
            self.add(message, in_reply, Harm::QueuedMessages, misfits);
        }
        if is_written {
            let misfits = self.forward.misfits(new.written, old.read)?;
            self.add(message, in_reply, Harm::RunningConsumers, misfits);
        }
        Ok(())
    }

    fn add(&mut self, message: &str, in_reply: bool, harm: Harm, misfits: Vec<Misfit>) {
        self.breaks.extend(misfits.into_iter().map(|Misfit { field, change }| Break {
            message: message.to_owned(),
            in_reply,
            field: field.trim_start_matches('.').to_owned(),
            harm,
            change,
        }));
    }
}

impl Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, in_reply, field, harm, change } = self;
        write!(f, "{}`{message}`", if *in_reply { "the reply to " } else { "" })?;
        if !field.is_empty() {
            write!(f, ", field `{field}`")?;
        }
        let victims = match (harm, in_reply) {
            (Harm::QueuedMessages, false) => "queued messages",
            (Harm::RunningConsumers, false) => "running consumers",
            (Harm::QueuedMessages, true) => "callers of old workers",
            (Harm::RunningConsumers, true) => "running callers",
        };
        write!(f, ": {change} (breaks {victims})")
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Old { "old" } else { "new" })
    }
}
