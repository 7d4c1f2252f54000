use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "warehouse")]
pub struct Pack(pub i64);

#[derive(Serialize, Deserialize, Event)]
pub struct Packed(pub i64);

#[derive(Debug, PartialEq, Serialize, Deserialize, Command)]
#[message(to = "warehouse")]
pub struct Ship(pub i64);

pub fn endpoint() -> Endpoint {
    Endpoint::new("warehouse")
        .handle(async |Pack(order), ctx: Context| ctx.publish(Packed(order)).await)
        .handle(async |Ship(order)| println!("order {order}: shipped"))
}
