//! A bank whose transfers are posted over HTTP, and which checks that every balance is exact in
//! spite of repeated requests, refused ones and handlers that fail halfway.
//!
//! ```text
//! cargo run --example bank -- --store postgres://localhost/bank
//! cargo run --example bank -- --url amqp://localhost --store postgres://localhost/bank
//! ```

mod api;
mod customers;
mod ledger;

use std::time::{Duration, Instant};

use busway::prelude::*;
use busway::sqlx::{self, PgPool};
use clap::Parser;
use tokio::net::TcpListener;

const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Runs a small bank, and fails if its books come out wrong.
#[derive(Parser)]
struct Args {
    /// The broker: memory:, sqlite://, amqp://, nats://, redis:// or postgres://
    #[arg(long, default_value = "memory:")]
    url: String,
    /// The PostgreSQL database of the store, which also gets a schema named `bank`
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    store: String,
    /// How many transfers to post
    #[arg(long, default_value_t = 100)]
    transfers: usize,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let bus = busway::connect(&args.url).store(&args.store).await?;
    let pool = PgPool::connect(&args.store).await?;
    sqlx::raw_sql(include_str!("tables.sql")).execute(&pool).await?;
    let accounts = customers::open_accounts(&pool).await?;

    let worker = bus.start(ledger::endpoints()).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, api::router(bus.clone(), pool.clone())).into_future());

    println!("Posting {} transfers to http://{address}/transfers", args.transfers);
    let post = || customers::post_transfers(address, &accounts, args.transfers);
    let expected = tokio::task::block_in_place(post)?;

    let (mut receipts, mut last_change) = (0, Instant::now());
    while receipts < expected.receipts && last_change.elapsed() < LONGEST_SILENCE {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let now = customers::read_books(&pool, &accounts).await?.receipts;
        if now != receipts {
            (receipts, last_change) = (now, Instant::now());
        }
    }
    worker.shutdown().await?;

    let books = customers::read_books(&pool, &accounts).await?;
    println!("\n{books:#?}");
    if books != expected {
        return Err(format!("the books are wrong, and should be {expected:?}").into());
    }
    println!("Every balance is exact.");
    Ok(())
}
