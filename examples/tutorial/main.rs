//! The book's tutorial. `shop` is the reader's library, each of `steps` is one `main.rs` of theirs,
//! and `output` is what those print. They share one binary, since each would cost a link.
//!
//! ```text
//! cargo run --example tutorial -- events
//! ```

extern crate self as shop;

#[path = "shop/lib.rs"]
mod library;
mod steps {
    pub(crate) mod broker;
    pub(crate) mod events;
    pub(crate) mod production;
    pub(crate) mod reminder;
    pub(crate) mod retries;
    pub(crate) mod saga;
    pub(crate) mod transaction;
}

use busway::BoxError;
use library::*;

type Main = fn() -> Result<(), BoxError>;

const STEPS: [(&str, Main); 7] = [
    ("events", steps::events::MAIN),
    ("retries", steps::retries::MAIN),
    ("reminder", steps::reminder::MAIN),
    ("broker", steps::broker::MAIN),
    ("transaction", steps::transaction::MAIN),
    ("saga", steps::saga::MAIN),
    ("production", steps::production::MAIN),
];

fn main() -> Result<(), BoxError> {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    match STEPS.iter().find(|(name, _)| *name == wanted) {
        Some((_, main)) => main(),
        None => Err(format!("name a step: {}", STEPS.map(|(name, _)| name).join(", ")).into()),
    }
}
