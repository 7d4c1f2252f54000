//! The messages and the endpoint of the scenarios that use a bus.

use busway::prelude::*;
use busway::{DeadLetter, Message};

use super::time::{AN_HOUR, eventually};

pub(crate) const INBOX: &str = "inbox";

/// An id for two messages to share.
pub(crate) const SHARED_ID: &str = "01900000-0000-7000-8000-000000000001";

#[derive(Serialize, Deserialize, Command)]
#[message(name = "conformance.job", to = "inbox")]
pub(crate) struct Job(pub(crate) u32);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "conformance.chore", to = "inbox")]
pub(crate) struct Chore(pub(crate) u32);

#[derive(Serialize, Deserialize, Event)]
#[message(name = "conformance.news")]
pub(crate) struct News(pub(crate) u32);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "conformance.question", to = "inbox", reply = String)]
pub(crate) struct Question(pub(crate) u32);

pub(crate) trait Numbered: Message<Reply = ()> {
    fn number(&self) -> u32;
}

macro_rules! numbered {
    ($($message:ty),*) => {
        $(impl Numbered for $message {
            fn number(&self) -> u32 {
                self.0
            }
        })*
    };
}

numbered!(Job, Chore, News);

/// Its poll never comes, so a scenario fails if the worker misses a signal.
pub(crate) fn endpoint(name: &str) -> Endpoint {
    Endpoint::new(name).poll(AN_HOUR)
}

pub(crate) fn inbox() -> Endpoint {
    endpoint(INBOX)
}

/// Waits until an endpoint has `count` dead letters.
pub(crate) async fn dead_letters(
    bus: &Bus,
    endpoint: &str,
    count: usize,
) -> Result<Vec<DeadLetter>, BoxError> {
    let list = async || bus.admin().dead_letters(endpoint).list().await;
    eventually(&format!("{count} dead letters"), list, |letters| letters.len() == count).await
}
