//! The scripted worker: what it is sent, what it is told and what it reports.
//!
//! It reads its [`Settings`] from the environment and [`Order`]s from standard input, and writes
//! [`Record`]s to standard output, all as JSON. It exits when its input closes.

mod bank;
mod handlers;
mod messages;
mod orders;
mod records;
mod worker;

pub(crate) use bank::{Credit, Debit};
pub(crate) use messages::Parcel;
pub use messages::{AT_ONCE, Job, LIMITED, LINE, MAIN, Notice, PER_SECOND, SIDE, Script, now};
pub(crate) use orders::SETTINGS_VARIABLE;
pub use orders::{Ending, Line, Order, Settings};
pub use records::{Record, Run, State, Step};
pub use worker::run;
