use std::time::Duration;

use crate::backend::{BrokerError, DEFAULT_POLL};
use crate::clock::Clock;
use crate::envelope::MAX_DELAY;

/// What a transport can do, and the batches that suit it.
///
/// The core makes up for what is missing where it can. Otherwise it refuses the endpoint or the
/// send that needs it, and says why.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Capabilities {
    /// The broker's kind, for errors and for the `messaging.system` attribute of spans.
    pub system: &'static str,
    /// Where the broker is, with no login, for the `server.address` attribute of spans.
    pub address: Option<String>,
    /// The longest delay that the broker keeps to. A send with a longer one waits in the store.
    pub max_delay: Duration,
    /// Whether the broker can hold back an event and fan it out when it falls due. If not, a
    /// delayed event waits in the store.
    pub delays_events: bool,
    /// Whether it offers [`Access::Exclusive`](super::Access::Exclusive), which ordered endpoints
    /// need.
    pub exclusive_reader: bool,
    /// Whether it offers [`Access::Inbox`](super::Access::Inbox), which requests need.
    pub inboxes: bool,
    /// Whether a send that fails one envelope also fails, with the same error, every later one in
    /// the batch with the same destination and partition key. If not, the core sends one message of
    /// each key at a time.
    pub keeps_key_order: bool,
    /// Whether the broker is in the process, and starts empty under an identity that earlier runs
    /// had. The core then relays a stored message only once this run has a worker for it.
    pub starts_empty: bool,
    /// The most envelopes in one send.
    pub send_batch: usize,
    /// How many sends may be under way at once.
    pub sends_in_flight: usize,
    /// The most messages to ask of one fetch.
    pub fetch_batch: usize,
    /// How many fetches may be under way at once on one receiver.
    pub fetches_in_flight: usize,
    /// How often an idle worker looks at its queue in case a signal was lost, unless the
    /// endpoint says otherwise.
    pub poll: Duration,
    /// The clock that a bus on this transport follows.
    pub clock: Clock,
}

impl Capabilities {
    /// What every transport must be able to do. Set the fields in which yours differs.
    pub fn new(system: &'static str) -> Self {
        Self {
            system,
            address: None,
            max_delay: MAX_DELAY,
            delays_events: false,
            exclusive_reader: false,
            inboxes: false,
            keeps_key_order: false,
            starts_empty: false,
            send_batch: 512,
            sends_in_flight: 2,
            fetch_batch: 512,
            fetches_in_flight: 1,
            poll: DEFAULT_POLL,
            clock: Clock::system(),
        }
    }
}

/// Which broker a transport has reached.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Identity {
    /// The name under which a store keeps this broker's messages. It holds no password.
    ///
    /// It is kept in the broker, so that processes agree on it however they reach the broker. The
    /// first process sets it to the address in use, so that a broker which was rebuilt at the same
    /// address finds its messages again. If it cannot be read, only a bus that has a store fails.
    pub name: Result<String, BrokerError>,
    /// Identifies the database that holds the queues, if messages can be sent in its transactions.
    pub database: Option<String>,
}

impl Identity {
    /// A broker of this name, which cannot join a transaction.
    pub fn new(name: Result<String, BrokerError>) -> Self {
        Self { name, database: None }
    }
}
