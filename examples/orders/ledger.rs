//! What the shop has done, and what it should have.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use busway::prelude::*;
use tokio::sync::watch;

use crate::shop::Order;

/// Later orders are counted and not printed.
const ORDERS_PRINTED: u64 = 4;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Totals {
    pub(crate) placed: u64,
    pub(crate) refused: u64,
    pub(crate) dead_letters: u64,
    pub(crate) retries: u64,
    pub(crate) charged: u64,
    pub(crate) paid_cents: u64,
    pub(crate) receipts: u64,
    pub(crate) reminders: u64,
}

impl Totals {
    pub(crate) fn expected(orders: &[Order]) -> Self {
        let bad = orders.iter().filter(|order| order.cents == 0).count() as u64;
        let good = orders.len() as u64 - bad;
        Self {
            placed: good,
            refused: bad,
            dead_letters: bad,
            retries: orders.iter().map(|order| u64::from(order.declines())).sum(),
            charged: good,
            paid_cents: orders.iter().map(|order| order.cents).sum(),
            receipts: good,
            reminders: good,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Ledger {
    run: u64,
    opened: Instant,
    totals: watch::Sender<Totals>,
}

impl Ledger {
    pub(crate) fn new() -> Self {
        let run =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
        Self { run, opened: Instant::now(), totals: watch::Sender::default() }
    }

    pub(crate) fn run(&self) -> u64 {
        self.run
    }

    pub(crate) fn totals(&self) -> Totals {
        *self.totals.borrow()
    }

    pub(crate) fn write(
        &self,
        order: Order,
        ctx: &Context,
        what: &str,
        count: impl FnOnce(&mut Totals),
    ) {
        if order.run != self.run {
            return;
        }
        if order.number <= ORDERS_PRINTED {
            let millis = self.opened.elapsed().as_millis();
            println!("{millis:>5} ms  {:<8} order {} {what}", ctx.endpoint(), order.number);
        }
        self.totals.send_modify(count);
    }

    /// Gives up once nothing has happened for a while, and leaves the totals to tell why.
    pub(crate) async fn wait_until(&self, reached: impl Fn(&Totals) -> bool) {
        let (mut seen, mut last_change) = (self.totals(), Instant::now());
        while !reached(&seen) && last_change.elapsed() < LONGEST_SILENCE {
            tokio::time::sleep(Duration::from_millis(2)).await;
            if seen != self.totals() {
                (seen, last_change) = (self.totals(), Instant::now());
            }
        }
    }

    /// Shows the first of this run's dead letters, and counts them as it clears them away.
    pub(crate) async fn count_dead_letters(&self, bus: &Bus) -> Result<(), BoxError> {
        let run = self.run;
        let ours = || {
            bus.admin().dead_letters("sales").filter(move |letter| {
                serde_json::from_slice(&letter.envelope().body)
                    .is_ok_and(|order: Order| order.run == run)
            })
        };
        for letter in ours().limit(1).list().await? {
            let body = String::from_utf8_lossy(&letter.envelope().body);
            println!("\nDead letter ({}: {}): {body}", letter.reason(), letter.error());
        }
        let count = ours().purge().await? as u64;
        self.totals.send_modify(|totals| totals.dead_letters = count);
        Ok(())
    }
}
