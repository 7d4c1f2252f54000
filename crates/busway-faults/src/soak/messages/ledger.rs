use std::collections::HashMap;

use super::LADDER;
use super::kind::Kind;
use crate::script::{Run, State, now};
use crate::soak::limits::LimitAudit;
use crate::soak::{Audit, OrderAudit, Work};

const LAST_ATTEMPT: u32 = LADDER.len() as u32 + 1;

/// What the sender and the workers have reported of each message.
pub(super) struct Ledger {
    pub(super) audit: Audit,
    pub(super) order: OrderAudit,
    pub(super) limits: LimitAudit,
    /// The messages that workers owe something, and whether the broker is known to have each.
    owed: HashMap<u64, (Work, bool)>,
}

impl Ledger {
    pub(super) fn new() -> Self {
        // No soak sends a million messages a second, so these numbers are above any earlier run's.
        Self {
            audit: Audit::new(now()),
            order: OrderAudit::new(LAST_ATTEMPT),
            limits: LimitAudit::default(),
            owed: HashMap::new(),
        }
    }

    /// Numbers a message that is about to be sent.
    pub(super) fn expect(&mut self, kind: Kind, work: Work) -> u64 {
        let number = self.audit.expect(kind.ends());
        self.owed.insert(number, (work, false));
        number
    }

    pub(super) fn accept(&mut self, number: u64) {
        self.audit.accept();
        self.owed.entry(number).and_modify(|(_, is_accepted)| *is_accepted = true);
    }

    pub(super) fn note_run(&mut self, run: &Run) {
        self.audit.note_run(run);
        self.order.note_run(run);
        self.limits.note_run(run);
        // Pressure can keep the auditor from the dead letters, which is no stall of the workers'.
        let is_given_up = run.state == State::Failed && run.attempt >= LAST_ATTEMPT;
        if is_given_up || !self.audit.is_unfinished(run.number) {
            self.owed.remove(&run.number);
        }
    }

    pub(super) fn note_dead(&mut self, number: u64) {
        self.audit.note_dead(number);
        self.owed.remove(&number);
    }

    pub(super) fn waiting(&self) -> Vec<(Work, u64)> {
        let accepted = self.owed.iter().filter(|(_, (_, is_accepted))| *is_accepted);
        accepted.map(|(&number, &(work, _))| (work, number)).collect()
    }
}
