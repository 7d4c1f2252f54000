//! The connections that all lanes and handlers share.
//!
//! sqlx's pool pings at each release, takes back a connection whose call was cancelled, and
//! hides why it cannot connect.

mod loan;
pub(super) mod session;
mod stock;

use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::Database;
use super::lane::Profile;
pub(crate) use loan::Loan;
use loan::Seat;
use session::{Session, Unopened};
pub(super) use stock::KEPT;
use stock::{CHECK_AFTER, Choice, LACK_ENDS_AFTER, Stock, Use};

/// While the server refuses new connections, a caller fails once no caller of its kind (statement
/// or transaction) has been served for this long.
pub(crate) const SHORTAGE_PATIENCE: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(super) struct Connections {
    stock: Mutex<Stock>,
    freed: Notify,
    /// Queues for statements and for transactions. Each holds when its kind was last served.
    statements: tokio::sync::Mutex<Option<Instant>>,
    transactions: tokio::sync::Mutex<Option<Instant>>,
}

impl Connections {
    pub(super) async fn lend(
        self: &Arc<Self>,
        database: &Database,
        profile: Profile,
    ) -> Result<Loan, BrokerError> {
        let asked = Instant::now();
        loop {
            let (mut seat, reused) = self.wait_for_seat(profile, asked).await?;
            if let Some((mut session, used)) = reused {
                // A failed transaction is costly to repeat, so its connection is always checked.
                let is_ready = session.profile == profile
                    && profile != Profile::Handlers
                    && used.elapsed() < CHECK_AFTER;
                if is_ready || session::in_time(session.change_to(profile)).await {
                    return Ok(Loan { session, seat });
                }
                self.forget_idle();
                continue;
            }
            match Box::pin(database.open()).await {
                Ok(mut session) => {
                    seat.change_use(Use::of(profile));
                    let set_up = session.change_to(profile).await;
                    let failed = |cause| database.error("set up a connection", &cause);
                    set_up.map_err(|cause| BrokerError::unavailable(failed(cause)))?;
                    return Ok(Loan { session, seat });
                }
                Err(Unopened { error, is_full }) => {
                    drop(seat);
                    let mut stock = self.stock.lock();
                    stock.note_refusal(&error, is_full, Instant::now());
                    if stock.for_statements() == 0 {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Waits for a place in the pool, with an idle connection or else the right to open one.
    async fn wait_for_seat(
        self: &Arc<Self>,
        profile: Profile,
        asked: Instant,
    ) -> Result<(Seat, Option<(Session, Instant)>), BrokerError> {
        let is_handler = profile == Profile::Handlers;
        let mut served =
            if is_handler { &self.transactions } else { &self.statements }.lock().await;
        loop {
            let (freed, now) = (self.freed.notified(), Instant::now());
            {
                let mut stock = self.stock.lock();
                match stock.choose(profile, now) {
                    Choice::Reuse(session, used) => {
                        *served = Some(now);
                        let seat = Seat::take(self, &mut stock, Use::of(profile));
                        return Ok((seat, Some((session, used))));
                    }
                    Choice::Open => return Ok((Seat::take(self, &mut stock, Use::Opening), None)),
                    Choice::Short(cause)
                        if now - served.map_or(asked, |at| at.max(asked)) >= SHORTAGE_PATIENCE =>
                    {
                        return Err(cause);
                    }
                    Choice::Short(_) | Choice::Wait => {}
                }
            }
            let _ = timeout(LACK_ENDS_AFTER / 4, freed).await;
        }
    }

    pub(super) fn add(&self, session: Session) {
        self.stock.lock().put(session, Instant::now());
    }

    /// How many are open and not held by a handler.
    pub(super) fn for_statements(&self) -> usize {
        self.stock.lock().for_statements()
    }

    pub(super) fn forget_idle(&self) {
        self.stock.lock().idle.clear();
    }

    /// Closes what is not needed. Gives how many are left, and how many were busy on average.
    pub(super) fn trim(&self, period: Duration) -> (usize, f64) {
        let mut stock = self.stock.lock();
        let load = stock.trim(period, Instant::now());
        (stock.total(), load)
    }

    /// Records how many more connections the server can spare, and the error to give beyond that.
    pub(super) fn note_room(&self, room: i64, cause: BrokerError) {
        self.stock.lock().note_room(room, cause);
    }
}
