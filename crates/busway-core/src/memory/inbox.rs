use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::envelope::Envelope;
use crate::transport::{BrokerError, Inbox, Reply};

#[derive(Clone, Default)]
pub(super) struct Inboxes(Arc<Mutex<HashMap<Uuid, mpsc::UnboundedSender<Envelope>>>>);

impl Inboxes {
    pub(super) fn open(&self, address: Uuid) -> Box<dyn Inbox> {
        let (sender, replies) = mpsc::unbounded_channel();
        self.0.lock().insert(address, sender);
        Box::new(MemoryInbox { inboxes: self.clone(), address, replies })
    }

    pub(super) fn send(&self, batch: &[Reply]) {
        let inboxes = self.0.lock();
        for reply in batch {
            inboxes.get(&reply.to).map(|inbox| inbox.send(reply.envelope.clone()));
        }
    }
}

struct MemoryInbox {
    inboxes: Inboxes,
    address: Uuid,
    replies: mpsc::UnboundedReceiver<Envelope>,
}

#[async_trait]
impl Inbox for MemoryInbox {
    async fn receive(&mut self) -> Result<Vec<Envelope>, BrokerError> {
        let mut replies = Vec::new();
        match self.replies.recv_many(&mut replies, 512).await {
            0 => Err(BrokerError::unavailable("another inbox has taken this address")),
            _ => Ok(replies),
        }
    }
}

impl Drop for MemoryInbox {
    fn drop(&mut self) {
        self.inboxes.0.lock().remove(&self.address);
    }
}
