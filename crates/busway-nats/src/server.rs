use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::connection::{Connection, Dialer};
use crate::names::Names;
use crate::registry::Snapshot;

/// A server or a cluster, as a transport and all its receivers share it.
pub(crate) struct Server {
    pub(crate) connection: Connection,
    /// Used only on the standby runtime, which therefore also drives its socket.
    pub(crate) standby: Connection,
    pub(crate) names: Names,
    pub(crate) replicas: Option<u8>,
    pub(crate) registry: Mutex<Option<Arc<Snapshot>>>,
}

impl Server {
    pub(crate) fn new(dialer: Dialer, prefix: String, replicas: Option<u8>) -> Self {
        let dialer = Arc::new(dialer);
        Self {
            connection: Connection::new(Arc::clone(&dialer)),
            standby: Connection::new(dialer),
            names: Names { prefix },
            replicas,
            registry: Mutex::default(),
        }
    }

    pub(crate) fn max_payload(&self) -> usize {
        self.connection.dialer.max_payload.load(Relaxed)
    }
}
