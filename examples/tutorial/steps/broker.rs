pub(crate) const MAIN: crate::Main = main;

// ANCHOR: program
use std::env;

use busway::prelude::*;
use shop::orders::PlaceOrder;
use shop::provider::Provider;
use shop::{baskets, billing, mail, orders};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = busway::connect(env::var("BUSWAY_URL")?).store(env::var("BUSWAY_STORE")?).await?;

    if env::args().any(|argument| argument == "send") {
        bus.send(PlaceOrder { order: 1, customer: "Ada".into(), cents: 99_000 }).await?;
        println!("order 1: stored");
        return Ok(());
    }
    let billing = billing::endpoint(Provider::default());
    let endpoints = [orders::endpoint(), mail::endpoint(), billing, baskets::endpoint()];
    Ok(bus.start(endpoints).await?.run_until_signal().await?)
}
// ANCHOR_END: program
