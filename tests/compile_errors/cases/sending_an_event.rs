use busway::prelude::*;

#[derive(Serialize, Deserialize, Event)]
struct CardCharged;

async fn run(bus: Bus) {
    let _ = bus.send(CardCharged).await;
}

fn main() {}
