use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn charge(_: ChargeCard) {}

async fn is_paid(_: ChargeCard) {}

fn main() {
    let _ = Endpoint::new("billing").handle(charge.skip_if(is_paid));
}
