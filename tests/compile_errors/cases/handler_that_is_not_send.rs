use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn charge(_: ChargeCard) {
    let _shared = std::rc::Rc::new(());
    tokio::task::yield_now().await;
}

fn main() {
    let _ = Endpoint::new("billing").handle(charge);
}
