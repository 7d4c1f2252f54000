use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn charge(_: Context, _: ChargeCard) {}

fn main() {
    let _ = Endpoint::new("billing").handle(charge);
}
