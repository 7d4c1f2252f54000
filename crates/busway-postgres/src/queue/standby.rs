//! Statements that must run while nothing drives the application's runtime.

use std::collections::BTreeMap;
use std::sync::Arc;

use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::database::Database;

/// All of a process's receivers renew at about the same time, and must not flood the server.
const CONNECTIONS_PER_DATABASE: usize = 2;

/// Gives `work` the same database over a new connection, which closes when `work` ends.
///
/// The usual connections will not do, since their sockets belong to the runtime that is blocked.
pub(super) async fn on_new_connection<T, F: Future<Output = Result<T, BrokerError>>>(
    database: &Database,
    work: impl FnOnce(Database) -> F,
) -> Result<T, BrokerError> {
    static ROOM: Mutex<BTreeMap<String, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());
    let new_room = || Arc::new(Semaphore::new(CONNECTIONS_PER_DATABASE));
    let room = Arc::clone(ROOM.lock().entry(database.address().into()).or_insert_with(new_room));
    let _permit = room.acquire().await.map_err(BrokerError::unavailable)?;
    work(database.twin()).await
}
