//! The suites that every transport and store must pass, Busway's own and anybody else's.
//!
//! Write a [`Fixture`] that makes a fresh broker, and call a macro: it expands to one `#[test]`
//! for each scenario.
//!
//! | Macro | Needs | Checks |
//! |---|---|---|
//! | [`transport_suite!`] | [`TransportFixture`] | The `Transport` trait, and a bus on top of it |
//! | [`store_suite!`] | [`StoreFixture`] | The `Store` trait: records, lists and transactions |
//! | [`stored_bus_suite!`] | [`TransportFixture`] with a store | Idempotency, cancelling, schedules |
//! | [`patterns_suite!`] | The same, declining nothing | Requests, batches, order by key, pausing |
//! | [`flow_suite!`] | The same | Limits by key, priorities, debouncing |
//! | [`tracking_suite!`] | The same | Tracked jobs, fan-in, history |
//! | [`packed_suite!`] | The same | The bus again, with packing on |
//!
//! ```
//! use std::sync::Arc;
//!
//! use busway::transport::Transport;
//! use busway::{BoxError, async_trait};
//! use busway_test::conformance::{Fixture, TransportFixture, transport_suite};
//! # #[derive(Default)]
//! # struct Namespace;
//! # impl Namespace {
//! #     async fn create() -> Result<Self, BoxError> { Ok(Self) }
//! #     async fn delete(&self) -> Result<(), BoxError> { Ok(()) }
//! #     async fn connect(&self) -> Result<busway::MemoryTransport, BoxError> { Err("".into()) }
//! #     async fn put(&self, _: &str, _: Option<&str>, _: &[u8]) -> Result<(), BoxError> { Ok(()) }
//! #     async fn topics(&self) -> Result<Vec<String>, BoxError> { Ok(Vec::new()) }
//! # }
//!
//! struct Acme(Namespace);
//!
//! #[async_trait]
//! impl Fixture for Acme {
//!     async fn create() -> Result<Self, BoxError> {
//!         Ok(Self(Namespace::create().await?))
//!     }
//!
//!     async fn destroy(&self) -> Result<(), BoxError> {
//!         self.0.delete().await
//!     }
//! }
//!
//! #[async_trait]
//! impl TransportFixture for Acme {
//!     async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
//!         Ok(Arc::new(self.0.connect().await?))
//!     }
//!
//!     async fn send_raw(&self, to: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
//!         self.0.put(to, kind, body).await
//!     }
//!
//!     async fn count_queues(&self) -> Result<usize, BoxError> {
//!         Ok(self.0.topics().await?.len())
//!     }
//! }
//!
//! transport_suite! {
//!     #[ignore = "needs an Acme broker"]
//!     Acme { leases_run_out: true, holds_any_bytes: true }
//! }
//! # fn main() {}
//! ```
//!
//! "Never early" is checked exactly, so the broker must share the tests' clock: run it on the same
//! machine. No scenario measures speed: whatever must happen is given a minute to.

mod fixture;
mod run;
#[doc(hidden)]
pub mod scenarios;
mod shorthand;
mod suites;
mod support;
#[cfg(test)]
mod teeth;

pub use fixture::{Fixture, Packed, Paired, StoreFixture, TransportFixture};
#[doc(hidden)]
pub use run::{Failure, Fixtures, SetUp, run};
pub use shorthand::StoreExt;
#[doc(inline)]
pub use {
    crate::__flow_suite as flow_suite, crate::__packed_suite as packed_suite,
    crate::__patterns_suite as patterns_suite, crate::__store_suite as store_suite,
    crate::__stored_bus_suite as stored_bus_suite, crate::__tracking_suite as tracking_suite,
    crate::__transport_suite as transport_suite,
};

use support::prelude;
