use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn charge(_: ChargeCard) -> u64 {
    7
}

fn main() {
    let _ = Endpoint::new("billing").handle(charge);
}
