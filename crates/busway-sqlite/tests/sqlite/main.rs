//! The conformance kit on SQLite, and tests of what only SQLite has to get right.

mod conformance;
mod files;
mod growth;
mod processes;
mod support;
mod transactions;
mod write_lock;
