//! The one table that holds queues, inboxes and both kinds of list.

/// The statement in a file, which is about the messages whose receipts are still good.
macro_rules! with_current {
    ($file:literal $(, $ending:literal)?) => {
        concat!(include_str!("current.sql"), include_str!($file) $(, $ending)?)
    };
}

pub(crate) mod admin;
mod envelope;
mod fetch;
pub(crate) mod groups;
pub(crate) mod insert;
mod receiver;
mod settle;

use busway_core::store::List;

pub(crate) use receiver::SqliteReceiver;

// An endpoint's name has no colon, so no list or inbox can be taken for a queue.
const TIMED: &str = "timed:";
const GROUPED: &str = "grouped:";

pub(crate) fn timed(list: &str) -> String {
    format!("{TIMED}{list}")
}

pub(crate) fn grouped(list: &str) -> String {
    format!("{GROUPED}{list}")
}

pub(crate) fn inbox(name: &str) -> String {
    format!("reply:{name}")
}

pub(crate) fn queue_of(list: &List) -> String {
    match list {
        List::Timed(name) => timed(name),
        List::Grouped(name) => grouped(name),
    }
}

pub(crate) fn list_of(queue: &str) -> Option<List> {
    let timed = queue.strip_prefix(TIMED).map(|name| List::Timed(name.into()));
    timed.or_else(|| queue.strip_prefix(GROUPED).map(|name| List::Grouped(name.into())))
}
