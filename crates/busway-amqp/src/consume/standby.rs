//! Gives up the messages of a worker whose threads stay blocked.
//!
//! Heartbeats continue however long handlers block the application's runtime, so RabbitMQ never
//! takes the messages back. The core renews from its standby thread only until the handlers'
//! timeout. Once those renewals stop, the channel is closed, as if a lease had expired.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lapin::protocol::constants::REPLY_SUCCESS;

use super::session::Session;

impl Session {
    /// Records that the core has used this session again, and returns the count of uses.
    pub(super) fn attend(&self) -> u64 {
        self.attended.fetch_add(1, Relaxed) + 1
    }

    /// Closes the channel unless the core uses this session again within `lease`.
    pub(super) fn lapse_after(self: &Arc<Self>, lease: Duration) {
        let (attended, session) = (self.attend(), Arc::downgrade(self));
        tokio::spawn(async move {
            tokio::time::sleep(lease).await;
            if let Some(session) = session.upgrade()
                && session.attended.load(Relaxed) == attended
            {
                // If this fails, the channel is closed already.
                let _ = session.channel.close(REPLY_SUCCESS, "OK".into()).await;
            }
        });
    }
}
