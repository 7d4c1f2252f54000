use std::any::type_name;
use std::collections::HashSet;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use busway::{DeadReason, Envelope, Message};

use super::step::{Event, Label, Step, Verdict};

/// How much of each end of a long flow is shown.
const STEPS_AT_EACH_END: usize = 150;

/// What happened in a test, in order. It displays as a line for each of its last 300 steps.
///
/// Two flows are equal if every step is, with its time and each header and byte of its message.
/// A list of one type includes what travelled under that type's former names, and panics on a
/// message that does not fit it.
#[derive(Clone, PartialEq, Eq)]
pub struct Flow {
    pub(super) steps: Vec<Arc<Step>>,
    pub(super) taken_at: Duration,
}

/// A message that was dead-lettered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dead<M> {
    /// The message.
    pub message: M,
    /// The kind of failure.
    pub reason: DeadReason,
    /// The text of the last failure.
    pub error: String,
}

impl Flow {
    /// The messages that were sent or published and have fallen due, whether or not an endpoint
    /// under test takes them. One that was sent again under the same id counts once.
    #[track_caller]
    pub fn sent<M: Message>(&self) -> Vec<M> {
        let mut seen = HashSet::new();
        let due = self.steps.iter().filter_map(|step| match &step.event {
            Event::Sent { envelope, delay, .. } if step.at + *delay <= self.taken_at => {
                seen.insert((envelope.message_type(), envelope.id())).then_some((envelope, ()))
            }
            _ => None,
        });
        typed(due, |message, ()| message)
    }

    /// The message of each attempt that succeeded, so an event is here once for each handler.
    #[track_caller]
    pub fn handled<M: Message>(&self) -> Vec<M> {
        let handled = self.attempts().filter(|(_, verdict)| **verdict == Verdict::Handled);
        typed(handled, |message, _| message)
    }

    /// The messages that were acknowledged unhandled: by `skip_if`, as duplicates, or because their
    /// saga had moved on.
    #[track_caller]
    pub fn skipped<M: Message>(&self) -> Vec<M> {
        let is_skip = |verdict: &Verdict| matches!(verdict, Verdict::Skipped | Verdict::Duplicate);
        typed(self.attempts().filter(|(_, verdict)| is_skip(verdict)), |message, _| message)
    }

    /// The messages that were dead-lettered, each with its failure.
    #[track_caller]
    pub fn dead<M: Message>(&self) -> Vec<Dead<M>> {
        typed(self.deaths(), |message, (reason, error)| Dead { message, reason, error })
    }

    /// How many messages of any type were dead-lettered.
    pub fn dead_count(&self) -> usize {
        self.deaths().count()
    }

    /// The part of the flow at one endpoint: the commands that were sent to it, and its attempts.
    #[must_use]
    pub fn at(&self, endpoint: &str) -> Self {
        let is_there = |step: &&Arc<Step>| match &step.event {
            Event::Sent { to, .. } => to.as_deref() == Some(endpoint),
            Event::Attempted { endpoint: place, .. } => place == endpoint,
            Event::Remark(_) => false,
        };
        Self { steps: self.steps.iter().filter(is_there).cloned().collect(), ..*self }
    }

    fn attempts(&self) -> impl Iterator<Item = (&Envelope, &Verdict)> {
        self.steps.iter().filter_map(|step| match &step.event {
            Event::Attempted { envelope, verdict, .. } => Some((envelope, verdict)),
            _ => None,
        })
    }

    fn deaths(&self) -> impl Iterator<Item = (&Envelope, (DeadReason, String))> {
        self.attempts().filter_map(|(envelope, verdict)| match verdict {
            Verdict::Dead { reason, error } => Some((envelope, (*reason, error.clone()))),
            _ => None,
        })
    }
}

/// Decodes those of `envelopes` that hold an `M`.
#[track_caller]
fn typed<'a, M: Message, Detail, T>(
    envelopes: impl Iterator<Item = (&'a Envelope, Detail)>,
    finish: impl Fn(M, Detail) -> T,
) -> Vec<T> {
    let (former_names, mut found) = (M::former_names(), Vec::new());
    for (envelope, detail) in envelopes {
        let name = envelope.message_type().unwrap_or_default();
        if name == M::NAME || former_names.contains(&name) {
            match M::from_wire(name, &envelope.body) {
                Ok(message) => found.push(finish(message, detail)),
                Err(error) => panic!("{} is no `{}`: {error}", Label(envelope), type_name::<M>()),
            }
        }
    }
    found
}

impl Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hidden = self.steps.len().saturating_sub(2 * STEPS_AT_EACH_END);
        if hidden == 0 || f.alternate() {
            return self.steps.iter().try_for_each(|step| writeln!(f, "{step}"));
        }
        let (start, rest) = self.steps.split_at(STEPS_AT_EACH_END);
        start.iter().try_for_each(|step| writeln!(f, "{step}"))?;
        writeln!(f, "({hidden} steps are left out here: print the flow with `{{:#}}` for all)")?;
        rest[hidden..].iter().try_for_each(|step| writeln!(f, "{step}"))
    }
}

impl fmt::Debug for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
