use std::time::Duration;

use async_trait::async_trait;

use super::Connection;
use crate::envelope::Envelope;
use crate::transport::{BrokerError, Depth, Receiver};

/// What a store adds so that messages can run in order by key.
///
/// A list holds one line of messages for each key, and only the first of each line can be fetched.
/// A list is named `BUS/NAME`, where `BUS` is a broker's identity and `NAME` holds no `/`. An empty
/// line leaves nothing behind.
#[async_trait]
pub trait Lines: Send + Sync {
    /// Puts each message at the end of its line, in order. Keys may repeat.
    async fn append(&self, list: &str, messages: &[Keyed]) -> Result<(), BrokerError>;

    /// As [`append`](Self::append), inside a transaction, for a store that has
    /// [transactions](super::Transactions). An open transaction holds up nobody.
    async fn append_in(
        &self,
        _connection: &mut Connection,
        _list: &str,
        _messages: &[Keyed],
    ) -> Result<(), BrokerError> {
        Err(BrokerError::refused("this store has no transactions"))
    }

    /// Opens a list as a queue of the first message of each line.
    ///
    /// A message keeps its place until it is `Done`, which is fenced like any other outcome. Its
    /// successors, which are never dead, take its place in their order.
    async fn receiver(&self, list: &str, lease: Duration)
    -> Result<Box<dyn Receiver>, BrokerError>;

    /// How many messages a list holds. Those behind the first of their line count as ready.
    async fn depth(&self, list: &str) -> Result<Depth, BrokerError>;
}

/// A message and the line that it joins.
#[derive(Clone, Debug)]
pub struct Keyed {
    /// The line's key: at most 255 bytes, with no NUL.
    pub key: String,
    /// The message, whose body and headers come back exactly.
    pub envelope: Envelope,
}
