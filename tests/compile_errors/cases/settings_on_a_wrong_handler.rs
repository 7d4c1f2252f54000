use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn charge(_: ChargeCard, _: Bus) {}

fn main() {
    let _ = Endpoint::new("billing").handle(charge.named("cards"));
}
