//! From a URL to open channels.

mod address;
mod dialer;
mod intake;
mod mend;
mod server;
mod socket;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{BrokerError, Link};
use lapin::{Channel, Connection};
use parking_lot::Mutex;

use crate::error::Explain;

pub(crate) use address::Address;
pub(crate) use dialer::Dialer;
pub(crate) use intake::{Intake, Relieve};
pub(crate) use server::Server;

/// Seconds between heartbeats, unless a lease needs another interval.
pub(crate) const HEARTBEAT: u16 = 10;

/// The connections that never publish, and that a memory or disk alarm therefore never blocks.
pub(crate) struct Connections {
    dialer: Arc<Dialer>,
    by_heartbeat: Mutex<HashMap<u16, Arc<Link<Connection>>>>,
}

impl Connections {
    pub(crate) fn new(dialer: Arc<Dialer>) -> Self {
        Self { dialer, by_heartbeat: Mutex::default() }
    }

    pub(crate) async fn channel(&self) -> Result<Channel, BrokerError> {
        self.channel_beating(HEARTBEAT).await
    }

    /// A channel whose messages go to another worker if this one is silent for `lease`.
    pub(crate) async fn channel_with_lease(&self, lease: Duration) -> Result<Channel, BrokerError> {
        // RabbitMQ gives up on a peer after two to three heartbeats.
        self.channel_beating((lease.as_secs() / 3).clamp(1, 60) as u16).await
    }

    async fn channel_beating(&self, heartbeat: u16) -> Result<Channel, BrokerError> {
        let link = Arc::clone(self.by_heartbeat.lock().entry(heartbeat).or_default());
        link.discard_if(|connection| !connection.status().connected());
        let connection = link.lend(|| self.dialer.dial("consume", heartbeat)).await?;
        let channel = connection.create_channel().await.could_not("open a channel")?;
        connection.keep();
        Ok(channel)
    }
}
