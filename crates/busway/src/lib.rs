//! A message bus for Rust services: typed commands and events, handled by plain async functions,
//! on RabbitMQ, Redis Streams, PostgreSQL, NATS, SQLite or in memory.
//!
//! ```no_run
//! use busway::prelude::*;
//!
//! #[derive(Serialize, Deserialize, Command)]
//! struct Greet { name: String }
//!
//! async fn greet(cmd: Greet) { println!("Hello, {}!", cmd.name) }
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), BoxError> {
//!     let bus = busway::connect("memory:").await?;
//!     let worker = bus.start(Endpoint::new("greeter").handle(greet)).await?;
//!     bus.send(Greet { name: "world".into() }).await?;
//!     Ok(worker.run_until_signal().await?)
//! }
//! ```
//!
//! | Feature | URL | Gives |
//! |---|---|---|
//! | none | `memory:` | a broker and store in the process |
//! | `amqp` | `amqp://` | RabbitMQ |
//! | `redis` | `redis://` | Redis Streams, and Redis as a store |
//! | `pgmq` | `postgres://` | pgmq, and PostgreSQL as a store |
//! | `postgres` | `postgres://` | PostgreSQL as a store alone |
//! | `sqlite` | `sqlite://` | a broker and store in one file |
//! | `nats` | `nats://` | NATS JetStream |
//! | `otel` | | spans and trace context for OpenTelemetry |
//! | `schema` | | `contracts`: a service's messages as an AsyncAPI document |

#[cfg(doctest)]
mod book;
mod connect;

#[cfg(feature = "amqp")]
pub use busway_amqp as amqp;
#[cfg(feature = "schema")]
pub use busway_contracts as contracts;
pub use busway_core::admin::{Admin, DeadLetter, DeadLetters};
pub use busway_core::bus::{Bus, BusBuilder, IntoStore, IntoTransport};
pub use busway_core::clock::Clock;
pub use busway_core::endpoint::{
    Attempted, CircuitBreaker, Endpoint, NextAttempt, OuterLayer, Schedule,
};
pub use busway_core::envelope::{DeadReason, Envelope, Headers, Priority, header};
pub use busway_core::error::{BoxError, Error};
pub use busway_core::failure::{permanent, postpone, retry_after, skip};
pub use busway_core::handler::{
    Batch, Context, Extensions, Extract, FailedAttempt, Handler, Ladder, Next, Saga, SagaState,
    State,
};
pub use busway_core::jobs::{Job, JobState, JobStatus};
pub use busway_core::limits::Rate;
pub use busway_core::memory::{MemoryStore, MemoryTransport};
pub use busway_core::message::{AnyCommand, AnyEvent, AnyMessage, Command, Event, Kind, Message};
pub use busway_core::send::Outbound;
pub use busway_core::worker::{EndpointHealth, EndpointState, Health, Worker};
pub use busway_core::{
    Bytes, Claim, ClaimState, Debouncing, SendingUnique, StoreHandle, Uuid, admin, async_trait,
    envelope, failure, fan_in, handler, history, jobs, limits, message, observer, request, roster,
    send, store, transport,
};
pub use busway_macros::{Command, Event};
#[cfg(feature = "nats")]
pub use busway_nats as nats;
#[cfg(feature = "pgmq")]
pub use busway_pgmq as pgmq;
#[cfg(feature = "postgres")]
pub use busway_postgres as postgres;
#[cfg(feature = "postgres")]
pub use busway_postgres::sqlx;
#[cfg(feature = "redis")]
pub use busway_redis as redis;
#[cfg(feature = "sqlite")]
pub use busway_sqlite as sqlite;
pub use connect::{Connect, connect, open_store, open_transport};

/// A handler's transaction on the store's PostgreSQL database.
///
/// If the handler succeeds, its writes, what it sent and the mark that the message is done commit
/// together. A message that is already marked never reaches the handler.
///
/// ```
/// use busway::{prelude::*, sqlx};
///
/// #[derive(Serialize, Deserialize, Command)]
/// struct Deposit { account: i64, cents: i64 }
///
/// #[derive(Serialize, Deserialize, Event)]
/// struct Deposited { account: i64 }
///
/// async fn deposit(cmd: Deposit, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
///     sqlx::query("UPDATE accounts SET cents = cents + $1 WHERE id = $2")
///         .bind(cmd.cents)
///         .bind(cmd.account)
///         .execute(&mut *tx)
///         .await?;
///     Ok(ctx.publish(Deposited { account: cmd.account }).await?)
/// }
///
/// let endpoint = Endpoint::new("accounts").handle(deposit);
/// ```
#[cfg(feature = "postgres")]
pub type Tx = handler::InTransaction<sqlx::PgConnection>;

/// What nearly every program uses.
pub mod prelude {
    pub use serde::{Deserialize, Serialize};

    #[cfg(feature = "postgres")]
    pub use crate::Tx;
    pub use crate::{
        AnyCommand, AnyEvent, Batch, BoxError, Bus, CircuitBreaker, Command, Context, Endpoint,
        Event, Handler, Ladder, Priority, Rate, Saga, SagaState, Schedule, State, Worker,
    };
}

#[doc(hidden)]
pub mod __private {
    pub use busway_core::{inventory, typetag};
}
