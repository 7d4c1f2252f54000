//! Notifications that follow a commit. A transaction that notifies holds a server-wide lock while
//! its commit waits for the disk, so handlers' transactions would commit one at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::timeout;

use super::{Database, Lane};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Announcements {
    payloads: BTreeSet<String>,
    is_sending: bool,
}

impl Database {
    /// Notifies workers soon, in one statement with whatever else is announced meanwhile.
    pub(crate) fn announce<'a>(&self, payloads: impl Iterator<Item = &'a str>) {
        let mut pending = self.0.announcements.lock();
        pending.payloads.extend(payloads.map(str::to_owned));
        if !pending.payloads.is_empty() && !pending.is_sending {
            pending.is_sending = true;
            tokio::spawn(self.clone().send_announcements());
        }
    }

    async fn send_announcements(self) {
        while let Some(payloads) = self.take_announcements() {
            let query = sqlx::query("SELECT pg_notify('busway', unnest($1))").bind(payloads);
            // If a notification is lost, workers find the messages by polling.
            let _ = timeout(TIMEOUT, self.run(Lane::Leases, "notify workers", query)).await;
        }
    }

    fn take_announcements(&self) -> Option<Vec<String>> {
        let mut pending = self.0.announcements.lock();
        pending.is_sending = !pending.payloads.is_empty();
        pending.is_sending.then(|| Vec::from_iter(std::mem::take(&mut pending.payloads)))
    }
}
