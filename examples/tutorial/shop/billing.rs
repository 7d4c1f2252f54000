use busway::prelude::*;

use crate::orders::OrderPlaced;
use crate::provider::{Fault, Provider};

#[derive(Serialize, Deserialize, Event)]
pub struct OrderPaid {
    pub order: i64,
    pub cents: i64,
}

pub fn endpoint(provider: Provider) -> Endpoint {
    Endpoint::new("billing").state(provider).handle(charge.on_exhausted(give_up))
}

async fn charge(event: OrderPlaced, ctx: Context, card: State<Provider>) -> Result<(), BoxError> {
    let OrderPlaced { order, cents, .. } = event;
    match card.charge(ctx.idempotency_key(), cents).await {
        Ok(()) => println!("order {order}: paid, at attempt {}", ctx.attempt()),
        Err(Fault::NoAnswer) => return Err("the provider did not answer".into()),
        Err(Fault::Declined) => return Err(busway::permanent("the card was declined")),
    }
    Ok(ctx.publish(OrderPaid { order, cents }).await?)
}

async fn give_up(event: OrderPlaced, ctx: Context) {
    println!("order {}: unpaid, since {}", event.order, ctx.last_error().unwrap_or_default());
}
