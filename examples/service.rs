//! A service as it would be deployed: axum and a worker in one process, with metrics, health
//! checks and one shared signal to stop.
//!
//! ```text
//! cargo run --example service -- --url redis://localhost
//! curl -X POST localhost:3000/greetings/world
//! curl localhost:3000/healthz localhost:3000/metrics
//! ```

use std::net::SocketAddr;

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{get, post};
use busway::Health;
use busway::prelude::*;
use clap::Parser;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// Serves HTTP and handles messages until SIGTERM or Ctrl-C.
#[derive(Parser)]
struct Args {
    /// The broker: memory:, sqlite://, amqp://, nats://, redis:// or postgres://
    #[arg(long, default_value = "memory:")]
    url: String,
    /// The address to serve HTTP on
    #[arg(long, default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
}

#[derive(Serialize, Deserialize, Command)]
#[message(name = "greeter.greet", to = "greeter")]
struct Greet {
    name: String,
}

#[derive(Serialize, Deserialize, Event)]
#[message(name = "greeter.greeted")]
struct Greeted {
    text: String,
}

async fn greet(cmd: Greet, ctx: Context) -> Result<(), busway::Error> {
    ctx.publish(Greeted { text: format!("Hello, {}!", cmd.name) }).await
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    // Before the worker starts, which is when it registers its metrics.
    let buckets = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0];
    let metrics = PrometheusBuilder::new().set_buckets(&buckets)?.install_recorder()?;

    let bus = busway::connect(&args.url).await?;
    let worker = bus.start(Endpoint::new("greeter").handle(greet)).await?;
    let listener = TcpListener::bind(args.listen).await?;
    println!("listening on http://{}", listener.local_addr()?);

    // HTTP outlasts the worker, so that health checks see it stop.
    let (worker_stopped, stop_serving) = oneshot::channel::<()>();
    let server = axum::serve(listener, app(bus, worker.health(), metrics))
        .with_graceful_shutdown(async { stop_serving.await.unwrap_or_default() });
    let server = tokio::spawn(server.into_future());
    worker.run_until_signal().await?;
    drop(worker_stopped);
    Ok(server.await??)
}

fn app(bus: Bus, health: Health, metrics: PrometheusHandle) -> Router {
    let send = move |Path(name)| async move {
        match bus.send(Greet { name }).await {
            Ok(()) => (StatusCode::ACCEPTED, String::new()),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
        }
    };
    let check = |is_well: fn(&Health) -> bool| {
        let health = health.clone();
        get(move || async move {
            let status =
                if is_well(&health) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
            (status, health.to_string())
        })
    };
    Router::new()
        .route("/greetings/{name}", post(send))
        .route("/healthz", check(Health::is_ready))
        .route("/livez", check(Health::is_live))
        .route("/metrics", get(move || async move { metrics.render() }))
}
