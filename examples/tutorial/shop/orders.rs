use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "orders")]
pub struct PlaceOrder {
    pub order: i64,
    pub customer: String,
    pub cents: i64,
}

#[derive(Serialize, Deserialize, Event)]
pub struct OrderPlaced {
    pub order: i64,
    pub customer: String,
    pub cents: i64,
}

pub fn endpoint() -> Endpoint {
    Endpoint::new("orders").handle(place)
}

async fn place(cmd: PlaceOrder, ctx: Context) -> Result<(), busway::Error> {
    let PlaceOrder { order, customer, cents } = cmd;
    println!("order {order}: placed");
    ctx.publish(OrderPlaced { order, customer, cents }).await
}
