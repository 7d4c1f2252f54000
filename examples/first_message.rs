//! The first step of the book's tutorial. It is a program apart from the later steps, since their
//! `PlaceOrder` has the same wire name.

// ANCHOR: program
use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "orders")]
struct PlaceOrder {
    order: i64,
    cents: i64,
}

async fn place(cmd: PlaceOrder) {
    println!("order {}: placed, for {} cents", cmd.order, cmd.cents);
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = busway::connect("memory:").await?;
    let worker = bus.start(Endpoint::new("orders").handle(place)).await?;

    bus.send(PlaceOrder { order: 1, cents: 1999 }).await?;
    Ok(worker.run_until_signal().await?)
}
// ANCHOR_END: program
