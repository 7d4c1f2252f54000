use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn charge(_: ChargeCard, _api_key: String) {}

fn main() {
    let _ = Endpoint::new("billing").handle(charge);
}
