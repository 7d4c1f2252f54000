//! The `busway` command, and its [`Dashboard`] as an axum router.
//!
//! A service that only mounts the dashboard turns the default features off, and then compiles
//! neither the command nor any broker's client:
//!
//! ```toml
//! busway-cli = { version = "0.1", default-features = false }
//! ```
//!
//! | Feature | Gives |
//! |---|---|
//! | `command` | the `busway` command |
//! | `amqp`, `redis`, `pgmq`, `sqlite`, `nats` (default) | the command, with that broker |

#[cfg(feature = "command")]
mod command;
mod dashboard;
mod names;
mod problem;
mod view;

#[cfg(feature = "command")]
#[doc(hidden)]
pub use command::run as run_command;
pub use dashboard::{Dashboard, WeakToken};
