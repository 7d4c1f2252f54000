use std::collections::HashMap;
use std::fmt;

use crate::script::{Run, State, Step};

/// Something that must become of a message.
#[derive(Clone, Copy, Debug)]
pub enum End {
    /// This handler succeeds.
    Handled(Step),
    /// It is dead-lettered.
    Dead,
}

impl End {
    fn bit(self) -> u8 {
        match self {
            Self::Dead => 1,
            Self::Handled(step) => 2 << step as u8,
        }
    }
}

/// Follows each message from its send to its last end, and then forgets it.
#[derive(Debug)]
pub struct Audit {
    first: u64,
    next: u64,
    /// The ends that each unfinished message has yet to reach, as bits.
    open: HashMap<u64, u8>,
    figures: Figures,
}

/// What an [`Audit`] has counted. Each accepted message is handled, dead or lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    /// Messages whose send returned `Ok`.
    pub accepted: u64,
    /// Messages that every handler they were meant for has completed.
    pub handled: u64,
    /// Successes and dead letters beyond the first.
    pub duplicated: u64,
    /// Messages that were found among the dead letters.
    pub dead: u64,
    /// Those of the dead that were meant to succeed.
    pub wrongly_dead: u64,
    /// Messages that are neither handled nor dead.
    pub lost: u64,
    /// Runs that had a due time: those of delayed messages, and retries.
    pub timed: u64,
    /// Runs that began before their due time.
    pub early: u64,
    /// The least that a timed run was late by, in microseconds.
    pub least_lateness: Option<i64>,
}

impl Audit {
    /// An audit that numbers messages from `first`, and takes lower numbers for an earlier run's.
    pub fn new(first: u64) -> Self {
        Self { first, next: first, open: HashMap::new(), figures: Figures::default() }
    }

    /// Numbers a message that must reach each of `ends`. It comes before the send, since a handler
    /// may report before the send returns.
    pub fn expect(&mut self, ends: &[End]) -> u64 {
        self.open.insert(self.next, ends.iter().fold(0, |bits, end| bits | end.bit()));
        self.next += 1;
        self.next - 1
    }

    /// Notes that a send has returned `Ok`.
    pub fn accept(&mut self) {
        self.figures.accepted += 1;
    }

    /// Notes what a handler has reported.
    pub fn note_run(&mut self, run: &Run) {
        if run.number < self.first {
            return;
        }
        if let Some(lateness) = run.lateness {
            let figures = &mut self.figures;
            figures.timed += 1;
            figures.early += u64::from(run.is_early());
            figures.least_lateness = Some(figures.least_lateness.unwrap_or(lateness).min(lateness));
        }
        if run.state != State::Succeeded {
            return;
        }
        let bit = End::Handled(run.step).bit();
        match self.open.get_mut(&run.number) {
            Some(owed) if *owed == bit => {
                self.open.remove(&run.number);
                self.figures.handled += 1;
            }
            Some(owed) if *owed & bit != 0 => *owed &= !bit,
            _ => self.figures.duplicated += 1,
        }
    }

    /// Notes a dead letter.
    pub fn note_dead(&mut self, number: u64) {
        match self.open.remove(&number) {
            Some(owed) => {
                self.figures.dead += 1;
                self.figures.wrongly_dead += u64::from(owed != End::Dead.bit());
            }
            None => self.figures.duplicated += u64::from(number >= self.first),
        }
    }

    /// Whether this message has an end still to reach.
    pub fn is_unfinished(&self, number: u64) -> bool {
        self.open.contains_key(&number)
    }

    /// How many messages have an end still to reach.
    pub fn unfinished(&self) -> u64 {
        self.open.len() as u64
    }

    /// The figures if the run ended now, when each unfinished message counts as lost.
    pub fn figures(&self) -> Figures {
        Figures { lost: self.unfinished(), ..self.figures }
    }
}

impl Figures {
    /// Whether there were messages, and each ended as it should.
    pub fn pass(&self) -> bool {
        self.accepted > 0 && self.lost + self.early + self.wrongly_dead == 0
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<24}{}", "accepted", self.accepted)?;
        writeln!(f, "{:<24}{}", "handled", self.handled)?;
        writeln!(f, "{:<24}{}", "duplicated", self.duplicated)?;
        writeln!(f, "{:<24}{} ({} meant to succeed)", "dead", self.dead, self.wrongly_dead)?;
        writeln!(f, "{:<24}{}", "lost", self.lost)?;
        write!(f, "{:<24}{} of {} delays and retries", "early", self.early, self.timed)?;
        match self.least_lateness {
            Some(micros) => write!(f, " (the soonest at {:+.1} ms)", micros as f64 / 1e3),
            None => Ok(()),
        }
    }
}
