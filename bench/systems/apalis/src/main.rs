//! apalis on RabbitMQ (apalis-amqp) and on PostgreSQL (apalis-pgmq).

mod amqp;
mod pgmq;
mod sqlite;

use std::sync::Arc;

use harness::{Payload, Result, System, Transport, job};

async fn handle(message: Payload) {
    harness::handle(message.id).await;
}

fn main() -> Result<()> {
    harness::main(async {
        let system: Arc<dyn System> = match job().transport {
            Transport::Amqp => Arc::new(amqp::Peer),
            Transport::Pgmq => Arc::new(pgmq::Peer::connect().await?),
            Transport::Sqlite => Arc::new(sqlite::Peer::connect().await?),
            _ => anyhow::bail!("apalis runs here on RabbitMQ, PostgreSQL and SQLite only"),
        };
        Ok(system)
    })
}
