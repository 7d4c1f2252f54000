use std::time::Duration;

use busway::prelude::*;

use crate::orders::OrderPlaced;

/// A real shop would wait for a day.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize, Command)]
#[message(to = "baskets")]
struct Remind {
    customer: String,
    item: String,
}

pub fn endpoint() -> Endpoint {
    Endpoint::new("baskets").handle(remind).handle(forget)
}

pub async fn add(bus: &Bus, customer: &str, item: &str) -> Result<(), busway::Error> {
    let reminder = Remind { customer: customer.into(), item: item.into() };
    bus.send(reminder).after(PATIENCE).schedule_key(key(customer)).await
}

async fn remind(cmd: Remind) {
    println!("basket of {}: reminded about the {}", cmd.customer, cmd.item);
}

async fn forget(event: OrderPlaced, ctx: Context) -> Result<(), busway::Error> {
    if ctx.cancel(key(&event.customer)).await? {
        println!("basket of {}: reminder cancelled", event.customer);
    }
    Ok(())
}

fn key(customer: &str) -> String {
    format!("basket-{customer}")
}
