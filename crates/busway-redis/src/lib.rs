//! Busway's transport and store on Redis 7.0 and later, and on Valkey.
//!
//! Most applications pass a `redis://` URL to `busway::connect` and never name this crate. It is
//! for those that bring their own client:
//!
//! ```no_run
//! use busway_redis::{RedisOptions, RedisTransport, redis};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = redis::Client::open("redis://localhost")?;
//! let options = RedisOptions::new().prefix("staging");
//! let transport = RedisTransport::from_client(&client, options).await?;
//! # Ok(())
//! # }
//! ```

mod lines;
mod options;
mod queue;
mod receiver;
mod server;
mod store;
mod transport;

pub use options::RedisOptions;
/// The client library, in the version that the `from_client` constructors take.
pub use redis;
pub use store::RedisStore;
pub use transport::RedisTransport;
