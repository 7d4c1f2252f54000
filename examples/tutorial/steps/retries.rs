pub(crate) const MAIN: crate::Main = main;

// ANCHOR: program
use busway::prelude::*;
use shop::orders::PlaceOrder;
use shop::provider::Provider;
use shop::{billing, orders};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = busway::connect("memory:").await?;
    let worker = bus.start([orders::endpoint(), billing::endpoint(Provider::default())]).await?;

    bus.send(PlaceOrder { order: 1, customer: "Ada".into(), cents: 1313 }).await?;
    bus.send(PlaceOrder { order: 2, customer: "Bob".into(), cents: 99_000 }).await?;
    Ok(worker.run_until_signal().await?)
}
// ANCHOR_END: program
