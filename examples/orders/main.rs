//! A small shop of three endpoints, which checks its own totals.
//!
//! ```text
//! cargo run --example orders
//! cargo run --release --example orders -- --url redis://localhost --orders 20000
//! ```

mod ledger;
mod shop;

use std::time::{Duration, Instant};

use busway::prelude::*;
use clap::Parser;

use ledger::{Ledger, Totals};
use shop::{Order, PlaceOrder};

/// Runs a small shop, and fails if its totals come out wrong.
#[derive(Parser)]
struct Args {
    /// The broker: memory:, sqlite://, amqp://, nats://, redis:// or postgres://
    #[arg(long, default_value = "memory:")]
    url: String,
    /// How many orders to place
    #[arg(long, default_value_t = 4)]
    orders: u64,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let bus = busway::connect(&args.url).await?;
    let ledger = Ledger::new();
    let worker = bus.start(shop::endpoints(&ledger)).await?;

    let orders: Vec<_> = (1..=args.orders).map(|number| Order::new(ledger.run(), number)).collect();
    let expected = Totals::expected(&orders);
    let began = Instant::now();
    bus.send_all(orders.into_iter().map(PlaceOrder)).await?;

    ledger.wait_until(|totals| totals.receipts >= expected.receipts).await;
    let took = began.elapsed();
    ledger.wait_until(|totals| totals.reminders >= expected.reminders).await;
    ledger.wait_until(|totals| totals.paid_cents >= expected.paid_cents).await;
    ledger.wait_until(|totals| totals.refused >= expected.refused).await;
    worker.shutdown().await?;
    ledger.count_dead_letters(&bus).await?;

    let totals = ledger.totals();
    println!("\n{totals:#?}");
    if totals != expected {
        return Err(format!("the totals are wrong, and should be {expected:?}").into());
    }
    let rate = args.orders as f64 / took.max(Duration::from_micros(1)).as_secs_f64();
    println!("The totals are right. {} orders took {took:.2?}: {rate:.0} a second.", args.orders);
    Ok(())
}
