//! A held seat is released after a delay unless it was paid, shown in two ways.
//!
//! ```text
//! cargo run --example seat_hold
//! cargo run --example seat_hold -- --url amqp://localhost --store redis://localhost
//! ```

mod box_office;
mod by_cancel;
mod by_check;

use busway::prelude::*;
use clap::Parser;

use box_office::BoxOffice;
use box_office::Step::{Held, Paid, ReleaseCancelled, ReleaseSkipped, Released};

/// Holds four seats and pays for two, and fails unless just the other two are released.
#[derive(Parser)]
struct Args {
    /// The broker: memory:, sqlite://, amqp://, nats://, redis:// or postgres://
    #[arg(long, default_value = "memory:")]
    url: String,
    /// The store, which RabbitMQ and NATS need: sqlite://, redis:// or postgres:// [default: the broker]
    #[arg(long)]
    store: Option<String>,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let connect = busway::connect(&args.url);
    let bus = match args.store {
        Some(store) => connect.store(store).await?,
        None => connect.await?,
    };
    let office = BoxOffice::new();
    let worker = bus.start([by_check::endpoint(&office), by_cancel::endpoint(&office)]).await?;

    let [a1, a2, b1, b2] = ["A1", "A2", "B1", "B2"].map(|name| office.seat(name));
    by_check::hold(&bus, &office, &a1).await?;
    by_check::pay(&office, &a1);
    by_check::hold(&bus, &office, &a2).await?;
    by_cancel::hold(&bus, &office, &b1).await?;
    by_cancel::pay(&bus, &office, &b1).await?;
    by_cancel::hold(&bus, &office, &b2).await?;

    let expected = [
        (a1, vec![Held, Paid, ReleaseSkipped]),
        (a2, vec![Held, Released]),
        (b1, vec![Held, ReleaseCancelled, Paid]),
        (b2, vec![Held, Released]),
    ]
    .into();
    worker.run_until(office.wait_for(&expected)).await?;

    let history = office.history();
    if history != expected {
        return Err(format!("the seats went {history:?}, and should go {expected:?}").into());
    }
    println!("\nThe seats are right: two are sold, and two are free again.");
    Ok(())
}
