use axum::extract::State;
use busway::prelude::*;

/// The path and the shape of axum's extractor.
mod axum {
    pub mod extract {
        pub struct State<T>(pub T);
    }
}

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard;

async fn charge(_: ChargeCard, _api_key: State<String>) {}

fn main() {
    let _ = Endpoint::new("billing").handle(charge);
}
