//! Settles the messages of an endpoint's lines in the store, whose copies may belong elsewhere.

use std::collections::BTreeSet;

use super::{Gateway, send_singly, stand_in};
use crate::envelope::header;
use crate::store::{Changes, GroupedEntry};
use crate::transport::{BrokerError, Outcome, Receiver, Runtime, Settlement, Successor};

/// Where a successor goes, unless it takes its original's place in the line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    ToBroker,
    /// To the end of the line that its `busway-line` header names.
    ToLine,
}

impl Gateway {
    /// Stores the successors that `exit_of` sends elsewhere, and then settles the rest in `lines`.
    pub(crate) async fn settle_lines(
        &self,
        (endpoint, lines): (&str, &dyn Receiver),
        batch: &[Settlement],
        exit_of: fn(&Successor) -> Option<Exit>,
    ) -> Result<(), BrokerError> {
        let leaves = |successor: &Successor| exit_of(successor).is_some();
        let leaving = batch.iter().filter(|settlement| {
            matches!(&settlement.outcome, Outcome::Replace { successors, .. } if successors.iter().any(leaves))
        });
        let leaving = Vec::from_iter(leaving.map(|settlement| settlement.receipt.clone()));
        if leaving.is_empty() {
            return lines.settle(batch).await;
        }
        // Neither a send nor an append checks the lease, so renew first and skip what was lost.
        let lost = BTreeSet::from_iter(lines.renew(&leaving, Runtime::Application).await?.lost);
        let (mut sends, mut entries, mut rest) = (Vec::new(), Vec::new(), batch.to_vec());
        rest.retain(|settlement| !lost.contains(&settlement.receipt));
        for Settlement { outcome, .. } in &mut rest {
            let Outcome::Replace { original, successors } = outcome else { continue };
            for successor in successors.extract_if(.., |successor| leaves(successor)) {
                let mut copy = stand_in(endpoint, original, &successor);
                if exit_of(&successor) == Some(Exit::ToLine) {
                    let line = copy.envelope.headers.get(header::LINE).unwrap_or_default();
                    entries.push(GroupedEntry::new(line.to_owned(), copy.envelope));
                } else {
                    copy.envelope.headers.remove(header::LINE);
                    sends.push(copy);
                }
            }
            if successors.is_empty() {
                *outcome = Outcome::Done;
            }
        }
        // A broker that is down fails the batch again and again, so it goes before any append.
        send_singly(self, sends).await?;
        if let Some(store) = self.store.as_ref().filter(|_| !entries.is_empty()) {
            store.apply_all(Changes::Grouped(&store.lines_of(endpoint), &entries), None).await?;
        }
        lines.settle(&rest).await
    }
}
