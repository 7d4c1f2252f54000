//! A queue for one bus's replies, which lasts only as long as its consumer.

use busway_core::async_trait;
use busway_core::envelope::Envelope;
use busway_core::transport::{BrokerError, Inbox};
use futures_util::StreamExt;
use futures_util::stream::ReadyChunks;
use lapin::{Channel, Consumer};
use uuid::Uuid;

use crate::error::{Explain, deleted, explain};
use crate::message::Message;
use crate::names;
use crate::topology::occupy;

const ACTION: &str = "receive replies";

const BATCH: usize = 256;

pub(crate) struct ReplyQueue(ReadyChunks<Consumer>);

impl ReplyQueue {
    pub(crate) async fn open(channel: &Channel, address: Uuid) -> Result<Self, BrokerError> {
        let consumer = occupy(channel, &names::inbox(address)).await.could_not(ACTION)?;
        Ok(Self(consumer.ready_chunks(BATCH)))
    }
}

#[async_trait]
impl Inbox for ReplyQueue {
    async fn receive(&mut self) -> Result<Vec<Envelope>, BrokerError> {
        let arrived = self.0.next().await.ok_or_else(|| deleted(ACTION))?;
        let mut replies = Vec::with_capacity(arrived.len());
        for reply in arrived {
            match reply {
                Ok(reply) => replies.push(Message::from(reply).envelope()),
                Err(error) if replies.is_empty() => return Err(explain(&error, ACTION)),
                // The stream ends here, so the next call fails.
                Err(_) => break,
            }
        }
        Ok(replies)
    }
}
