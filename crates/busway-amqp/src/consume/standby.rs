//! Ends the hold of a worker whose threads stay blocked.
//!
//! Heartbeats go on however long handlers block the application's runtime, and with them the hold
//! on every message. The core renews on standby only until the handlers' timeout. Once that stops
//! too, the messages should go to another worker, as they do where a lease runs out.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lapin::protocol::constants::REPLY_SUCCESS;

use super::session::Session;

impl Session {
    /// Notes that the core still attends to this session.
    pub(super) fn attend(&self) -> u64 {
        self.attended.fetch_add(1, Relaxed) + 1
    }

    /// Closes the channel unless the core attends to it again within `lease`.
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
