//! Pub/sub subscriptions, on a dedicated connection to each primary.
//!
//! Redis disconnects a subscriber with over 32 MB of unsent output, so it must never read entries.

use std::collections::HashMap;
use std::sync::Arc;

use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use redis::cmd;
use tokio::sync::broadcast;
use tokio::time::Instant;

use super::address::Address;
use super::connection::{Connection, Dialer, Heard, Stale};

/// A listener that falls further behind than this gets a `Lagged` error.
const NOTICES_KEPT: usize = 16;

/// A message on a channel.
#[derive(Clone)]
pub(crate) struct Notice {
    pub(crate) heard_at: Instant,
    pub(crate) text: String,
}

/// The messages of one channel. It closes with its connection, possibly after losing some.
pub(crate) type News = broadcast::Receiver<Notice>;

type Channels = Mutex<HashMap<String, broadcast::Sender<Notice>>>;

pub(super) struct Subscriber {
    connection: Connection,
    channels: Arc<Channels>,
}

impl Subscriber {
    pub(super) async fn open(
        dialer: &Dialer,
        address: &Address,
        stale: Stale,
    ) -> Result<Self, BrokerError> {
        let channels = Arc::<Channels>::default();
        let audience = Arc::downgrade(&channels);
        let pass_on = move |heard: Heard<'_>| match (heard, audience.upgrade()) {
            (Heard::Message { channel, text }, Some(channels)) => {
                let notice = Notice { heard_at: Instant::now(), text: text.to_owned() };
                channels.lock().get(channel).map(|audience| audience.send(notice));
            }
            (Heard::End, Some(channels)) => channels.lock().clear(),
            (_, None) => {}
        };
        Ok(Self { connection: dialer.dial(address, stale, pass_on).await?, channels })
    }

    /// A user who may not use the channel is warned, and hears nothing.
    pub(super) async fn subscribe(&self, channel: &str) -> Result<News, BrokerError> {
        let (is_first, news) = {
            let mut channels = self.channels.lock();
            let is_first = !channels.contains_key(channel);
            let audience = channels.entry(channel.to_owned());
            (is_first, audience.or_insert_with(|| broadcast::Sender::new(NOTICES_KEPT)).subscribe())
        };
        match self.connection.call(cmd("SUBSCRIBE").arg(channel)).await {
            Err(error) if self.connection.is_stale() => return Err(error),
            Err(error) if is_first => tracing::warn!(
                %error,
                channel,
                "delays and pauses may wait for the next poll; let the Redis user use this channel"
            ),
            _ => {}
        }
        Ok(news)
    }
}
