pub(crate) const MAIN: crate::Main = main;

// ANCHOR: program
use busway::prelude::*;
use shop::orders::PlaceOrder;
use shop::{baskets, orders};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = busway::connect("memory:").await?;
    let worker = bus.start([orders::endpoint(), baskets::endpoint()]).await?;

    baskets::add(&bus, "Ada", "kettle").await?;
    baskets::add(&bus, "Bob", "mug").await?;
    baskets::add(&bus, "Bob", "teapot").await?;
    bus.send(PlaceOrder { order: 1, customer: "Ada".into(), cents: 1999 }).await?;
    Ok(worker.run_until_signal().await?)
}
// ANCHOR_END: program
