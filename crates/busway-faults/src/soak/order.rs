use std::collections::HashMap;
use std::fmt;

use crate::script::{Run, State};

/// Checks that no message begins before the one ahead of it under its key has ended.
///
/// Each process reports by its own pipe, so the check goes by the times in the reports. Only a
/// message's first run and first end count: a worker that was paused may repeat either much later.
#[derive(Debug)]
pub struct OrderAudit {
    last_attempt: u32,
    turns: HashMap<u64, Turn>,
}

#[derive(Debug)]
struct Turn {
    ahead: Option<u64>,
    began: u64,
    ended: u64,
}

const NEVER: u64 = u64::MAX;

impl OrderAudit {
    /// An audit of an endpoint that gives up on a message when `last_attempt` fails.
    pub fn new(last_attempt: u32) -> Self {
        Self { last_attempt, turns: HashMap::new() }
    }

    /// Notes a message that is about to be sent, and the one that was sent before it with its key.
    pub fn expect(&mut self, number: u64, ahead: Option<u64>) {
        self.turns.insert(number, Turn { ahead, began: NEVER, ended: NEVER });
    }

    /// Notes what a handler has reported.
    pub fn note_run(&mut self, run: &Run) {
        let Some(turn) = self.turns.get_mut(&run.number) else { return };
        turn.began = turn.began.min(run.span.start);
        let is_given_up = run.state == State::Failed && run.attempt >= self.last_attempt;
        if run.state == State::Succeeded || is_given_up {
            turn.ended = turn.ended.min(run.span.end);
        }
    }

    /// How many messages began too soon.
    pub fn out_of_order(&self) -> usize {
        let ahead_of = |turn: &Turn| self.turns.get(&turn.ahead?);
        let overtook = |turn: &&Turn| ahead_of(turn).is_some_and(|ahead| turn.began < ahead.ended);
        self.turns.values().filter(overtook).count()
    }
}

impl fmt::Display for OrderAudit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:<24}{} of {} with a key",
            "out of order",
            self.out_of_order(),
            self.turns.len()
        )
    }
}
