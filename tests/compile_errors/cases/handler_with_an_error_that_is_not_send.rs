use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn charge(_: ChargeCard) -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}

fn main() {
    let _ = Endpoint::new("billing").handle(charge);
}
