pub(crate) const MAIN: crate::Main = main;

// ANCHOR: program
use std::env;

use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use busway::prelude::*;
use shop::orders::PlaceOrder;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let bus = busway::connect(env::var("BUSWAY_URL")?).store(env::var("BUSWAY_STORE")?).await?;
    let worker = bus.start(shop::endpoints()).await?;
    let health = worker.health();

    let place = async move |Json(cmd): Json<PlaceOrder>| {
        let key = format!("order-{}", cmd.order);
        status(bus.send(cmd).idempotency_key(key).await.is_ok())
    };
    let app = Router::new()
        .route("/orders", post(place))
        .route("/healthz", get(async move || (status(health.is_ready()), health.to_string())));

    let listener = TcpListener::bind(env::var("LISTEN")?).await?;
    println!("listening on http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(worker.run_until_signal().await?)
}

fn status(is_well: bool) -> StatusCode {
    if is_well { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}
// ANCHOR_END: program
