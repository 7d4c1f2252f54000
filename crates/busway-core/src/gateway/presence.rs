//! Tells whether anything still relays a bus's messages, so that none are left in a store unseen
//! after their broker has been replaced.
//!
//! All the processes of a bus keep one claim alive in the store, under one owner.

use std::time::Duration;

use uuid::Uuid;

use super::StoreGateway;
use crate::store::{Backlog, MarkAction, MarkChange, MarkState};
use crate::transport::deadline::{self, within};
use crate::transport::{BrokerError, Finding};

const RENEWAL: Duration = Duration::from_secs(10);

impl StoreGateway {
    pub(crate) async fn stay_present(&self) {
        let key = presence_of(&self.bus);
        let claim = MarkChange { key, owner: key, action: MarkAction::Claim(self.renewal() * 3) };
        loop {
            // The relay reports a store that is down.
            let _ = self.mark(claim).await;
            tokio::time::sleep(self.renewal()).await;
        }
    }

    /// A finding for each other bus that has messages here, which is a risk if nothing relays them.
    pub(crate) async fn other_backlogs(&self) -> Result<Vec<Finding>, BrokerError> {
        let mut findings = Vec::new();
        for Backlog { bus, messages } in within(deadline::CALL, self.store.backlogs()).await? {
            if bus == self.bus {
                continue;
            }
            let held = format!("the store holds {messages} messages of the bus {bus:?}");
            findings.push(match self.is_present(&bus).await? {
                true => Finding::Fact(format!("{held}, which was running a moment ago")),
                false => Finding::Risk(format!(
                    "{held}, and nothing relays them. If {:?} has replaced that broker, move them \
                     over with `busway adopt`",
                    self.bus
                )),
            });
        }
        Ok(findings)
    }

    /// Logs those risks now, and again once the claim of a bus that has just gone has run out.
    pub(crate) async fn warn_of_other_backlogs(&self) {
        let mut warned = Vec::new();
        for wait in [Duration::ZERO, self.renewal() * 4] {
            tokio::time::sleep(wait).await;
            for finding in self.other_backlogs().await.unwrap_or_default() {
                if let Finding::Risk(risk) = finding
                    && !warned.contains(&risk)
                {
                    tracing::warn!("{risk}");
                    warned.push(risk);
                }
            }
        }
    }

    /// Marks cannot be read, so this asks for a claim that is too short to be in anyone's way.
    async fn is_present(&self, bus: &str) -> Result<bool, BrokerError> {
        let action = MarkAction::Claim(Duration::from_millis(1));
        let probe = MarkChange { key: presence_of(bus), owner: Uuid::max(), action };
        Ok(self.mark(probe).await? == MarkState::Busy)
    }

    fn renewal(&self) -> Duration {
        self.store.poll().max(RENEWAL)
    }
}

fn presence_of(bus: &str) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, ["busway", "presence", bus].join("\0").as_bytes())
}
