use std::time::Duration;

use busway::Error;
use busway::prelude::*;

use crate::billing::OrderPaid;
use crate::orders::OrderPlaced;
use crate::warehouse::{Pack, Packed, Ship};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub paid: bool,
    pub packed: bool,
}

impl SagaState for Progress {
    const NAME: &str = "fulfilment";
}

#[derive(Debug, PartialEq, Serialize, Deserialize, Command)]
pub struct Chase(pub i64);

pub fn endpoint() -> Endpoint {
    Endpoint::new("fulfilment")
        .handle(placed.starts_saga(|event| event.order))
        .handle(paid.continues_saga(|event| event.order))
        .handle(packed.continues_saga(|event| event.0))
        .handle(chase.continues_saga(|cmd| cmd.0))
}

async fn placed(event: OrderPlaced, ctx: Context, mut saga: Saga<Progress>) -> Result<(), Error> {
    saga.set_timeout("late", Duration::from_hours(24), Chase(event.order))?;
    ctx.send(Pack(event.order)).await
}

async fn paid(event: OrderPaid, ctx: Context, mut saga: Saga<Progress>) -> Result<(), Error> {
    saga.paid = true;
    ship_if_ready(event.order, ctx, saga).await
}

async fn packed(event: Packed, ctx: Context, mut saga: Saga<Progress>) -> Result<(), Error> {
    saga.packed = true;
    ship_if_ready(event.0, ctx, saga).await
}

async fn ship_if_ready(order: i64, ctx: Context, mut saga: Saga<Progress>) -> Result<(), Error> {
    if saga.paid && saga.packed {
        saga.finish();
        ctx.send(Ship(order)).await?;
    }
    Ok(())
}

async fn chase(Chase(order): Chase, saga: Saga<Progress>) {
    println!("order {order}: stuck for a day, at {:?}", *saga);
}
