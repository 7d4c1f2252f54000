use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn run(bus: Bus) {
    let _ = bus.publish(ChargeCard).await;
}

fn main() {}
