//! The conformance suites, on every transport and store.

mod harness;
mod memory;
mod pgmq;
mod pgmq_as_guest;
mod rabbitmq;
mod redis;
mod transactions;

use busway::{BoxError, Clock};
use url::Url;

fn url_in(variable: &str) -> Result<Url, BoxError> {
    let hint = format!("{variable} is not set: run `eval \"$(scripts/brokers up)\"`");
    Ok(std::env::var(variable).map_err(|_| hint)?.parse()?)
}

/// A name that no other test has, in this process or another.
fn unique_name() -> String {
    format!("suite_{}", Clock::system().new_id().simple())
}
