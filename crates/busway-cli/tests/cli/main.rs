//! The command as a process on each broker, the dashboard's router, and its page in a browser.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod brokers;
mod browser;
mod contracts;
mod offline;
mod router;
mod support;
