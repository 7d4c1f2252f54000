//! A saga that books a seat, a payment and a ticket, and undoes them when a step fails or times out.
//!
//! ```text
//! cargo run --example booking
//! cargo run --example booking -- --url amqp://localhost --store postgres://localhost/travel
//! ```

mod messages;
mod saga;
mod suppliers;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use busway::prelude::*;
use clap::Parser;

use messages::{Book, Luck, Trip};
use suppliers::Diary;

const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// What should be done for each trip, in any order.
const EXPECTED: [(Luck, &[&str]); 4] = [
    (Luck::Good, &["seat held", "charged", "ticket issued", "ticket posted"]),
    (Luck::CardDeclined, &["seat held", "declined", "seat released"]),
    (Luck::BankAsleep, &["seat held", "seat released", "charged", "refunded"]),
    (
        Luck::PrinterJammed,
        &["seat held", "charged", "no ticket, and no answer", "refunded", "seat released"],
    ),
];

/// Books four trips, and fails unless each is completed or wholly undone.
#[derive(Parser)]
struct Args {
    /// The broker: memory:, sqlite://, amqp://, nats://, redis:// or postgres://
    #[arg(long, default_value = "memory:")]
    url: String,
    /// The store, which RabbitMQ, NATS and Redis need: postgres://, sqlite:// or memory:
    #[arg(long)]
    store: Option<String>,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let bus = match &args.store {
        Some(store) => busway::connect(&args.url).store(store).await?,
        None => busway::connect(&args.url).await?,
    };
    let run = SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros() as u64;
    let diary = Diary { run, entries: Default::default() };
    let worker = bus
        .start(
            suppliers::endpoints(&diary).into_iter().chain([saga::endpoint()]).collect::<Vec<_>>(),
        )
        .await?;

    let trips = EXPECTED.map(|(luck, _)| Trip { run, luck });
    bus.send_all(trips.map(Book)).await?;

    let steps = EXPECTED.iter().map(|(_, steps)| steps.len()).sum();
    let mut entries = diary.entries.subscribe();
    // If this times out, the check below says what is missing.
    let _ = tokio::time::timeout(LONGEST_WAIT, entries.wait_for(|all| all.len() >= steps)).await;
    worker.shutdown().await?;

    let entries = entries.borrow().clone();
    let is_done =
        |(luck, steps): &(Luck, &[&str])| steps.iter().all(|step| entries.contains(&(*luck, step)));
    if entries.len() != steps || !EXPECTED.iter().all(is_done) {
        return Err(format!("the steps are wrong, and should be {EXPECTED:?}").into());
    }
    let running = bus.admin().sagas(Some(saga::Booking::NAME), 1000).await?;
    if running.iter().any(|saga| trips.iter().any(|trip| trip.key() == saga.id.key)) {
        return Err("a booking has not finished".into());
    }
    println!("\nOne trip is booked, and three are wholly undone.");
    Ok(())
}
