use std::sync::Arc;

use sqlx::PgConnection;
use tokio::time::Instant;

use super::Connections;
use super::session::{self, Session};
use super::stock::{Stock, Use};

/// A lent connection. Dropping this without [`keep`](Self::keep) closes it.
pub(crate) struct Loan {
    pub(super) session: Session,
    pub(super) seat: Seat,
}

/// Counts one connection as in use.
pub(super) struct Seat {
    home: Arc<Connections>,
    used_for: Use,
    since: Instant,
    /// The connection, once it is on its way back.
    kept: Option<Session>,
}

impl Loan {
    pub(in crate::database) fn session(&mut self) -> &mut Session {
        &mut self.session
    }

    pub(crate) fn connection(&mut self) -> &mut PgConnection {
        &mut self.session.connection
    }

    pub(crate) fn keep(mut self) {
        self.seat.kept = Some(self.session);
    }

    /// Sends whatever is queued on the connection, and keeps it if that goes well.
    pub(crate) async fn flush_and_keep(mut self) {
        if session::answers(self.connection()).await {
            self.keep();
        }
    }
}

impl Seat {
    pub(super) fn take(home: &Arc<Connections>, stock: &mut Stock, used_for: Use) -> Self {
        stock.in_use[used_for as usize] += 1;
        Self { home: Arc::clone(home), used_for, since: Instant::now(), kept: None }
    }

    pub(super) fn change_use(&mut self, used_for: Use) {
        let mut stock = self.home.stock.lock();
        stock.in_use[self.used_for as usize] -= 1;
        stock.in_use[used_for as usize] += 1;
        (self.used_for, self.since) = (used_for, Instant::now());
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let (mut stock, now) = (self.home.stock.lock(), Instant::now());
        stock.in_use[self.used_for as usize] -= 1;
        stock.busy_for += now - self.since;
        if let Some(session) = self.kept.take() {
            stock.put(session, now);
        }
        drop(stock);
        self.home.freed.notify_waiters();
    }
}
