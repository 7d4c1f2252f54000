use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

fn main() {
    let mut charges = 0;
    let _ = Endpoint::new("billing").handle(async move |_: ChargeCard| charges += 1);
}
