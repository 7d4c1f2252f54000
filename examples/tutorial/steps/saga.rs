pub(crate) const MAIN: crate::Main = main;

// ANCHOR: program
use std::env;

use busway::prelude::*;
use shop::orders::PlaceOrder;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = busway::connect(env::var("BUSWAY_URL")?).store(env::var("BUSWAY_STORE")?).await?;
    let worker = bus.start(shop::endpoints()).await?;

    bus.send(PlaceOrder { order: 3, customer: "Ada".into(), cents: 1313 }).await?;
    Ok(worker.run_until_signal().await?)
}
// ANCHOR_END: program
