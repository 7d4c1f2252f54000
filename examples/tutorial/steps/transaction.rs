pub(crate) const MAIN: crate::Main = main;

// ANCHOR: program
use std::env;

use busway::prelude::*;
use shop::billing::OrderPaid;
use shop::ledger;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let database = env::var("BUSWAY_STORE")?;
    ledger::create_table(&database).await?;
    let bus = busway::connect(env::var("BUSWAY_URL")?).store(database).await?;
    let worker = bus.start(ledger::endpoint()).await?;

    let publish = || bus.publish(OrderPaid { order: 2, cents: 1999 }).header("id", "payment-2");
    tokio::try_join!(publish(), publish())?;
    Ok(worker.run_until_signal().await?)
}
// ANCHOR_END: program
