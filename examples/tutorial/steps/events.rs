pub(crate) const MAIN: crate::Main = main;

// ANCHOR: program
use busway::prelude::*;
use shop::orders::PlaceOrder;
use shop::{mail, orders};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = busway::connect("memory:").await?;
    let worker = bus.start([orders::endpoint(), mail::endpoint()]).await?;

    bus.send(PlaceOrder { order: 1, customer: "Ada".into(), cents: 1999 }).await?;
    Ok(worker.run_until_signal().await?)
}
// ANCHOR_END: program
