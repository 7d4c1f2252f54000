use busway::prelude::*;

use crate::orders::OrderPlaced;

pub fn endpoint() -> Endpoint {
    Endpoint::new("mail").handle(confirm)
}

async fn confirm(event: OrderPlaced) {
    println!("order {}: confirmed to {}", event.order, event.customer);
}
