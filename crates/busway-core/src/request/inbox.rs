use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, oneshot};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::backend::deadline::{self, Backoff, within};
use crate::envelope::{Envelope, MAX_DELAY, header};
use crate::send::Sender;
use crate::transport::{Access, BrokerError, Delivery, Receiver, ReceiverOptions};

const REPLIES_AT_ONCE: usize = 512;

type Callers = Mutex<HashMap<Uuid, oneshot::Sender<Envelope>>>;

/// A bus's inbox, which opens with its first request, and the callers that wait on it.
pub(crate) struct Replies {
    sender: Arc<Sender>,
    stop: CancellationToken,
    address: OnceCell<Uuid>,
    callers: Arc<Callers>,
}

impl Replies {
    pub(crate) fn new(sender: &Arc<Sender>, stop: &CancellationToken) -> Self {
        Self {
            sender: Arc::clone(sender),
            stop: stop.clone(),
            address: OnceCell::new(),
            callers: Arc::default(),
        }
    }

    pub(super) async fn expect(&self, request: Uuid) -> Result<Expected<'_>, BrokerError> {
        let address = *self.address.get_or_try_init(|| Box::pin(self.open())).await?;
        let (caller, reply) = oneshot::channel();
        self.callers.lock().insert(request, caller);
        Ok(Expected { address, request, reply, callers: &self.callers })
    }

    async fn open(&self) -> Result<Uuid, BrokerError> {
        let (sender, callers) = (Arc::clone(&self.sender), Arc::clone(&self.callers));
        let address = sender.gateway.clock.new_id();
        let mut inbox = open(&sender, address).await?;
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            let mut backoff = Backoff::new();
            loop {
                let error = deliver(inbox, &callers, &mut backoff).await;
                tracing::warn!(%error, "the inbox for replies failed, and will be opened again");
                inbox = loop {
                    backoff.pause().await;
                    if let Ok(inbox) = open(&sender, address).await {
                        break inbox;
                    }
                };
            }
        }));
        Ok(address)
    }
}

async fn open(sender: &Sender, address: Uuid) -> Result<Box<dyn Receiver>, BrokerError> {
    if !sender.gateway.capabilities.inboxes {
        return Err(sender.gateway.lacks_inboxes());
    }
    let (name, options) = (address.to_string(), ReceiverOptions::new(deadline::CALL));
    let transport = &sender.gateway.broker().transport;
    within(deadline::CALL, transport.receiver(&name, options.with_access(Access::Inbox))).await
}

/// Hands each reply to its caller, and drops those that come too late, until the inbox fails.
async fn deliver(
    inbox: Box<dyn Receiver>,
    callers: &Callers,
    backoff: &mut Backoff,
) -> BrokerError {
    loop {
        let replies = match inbox.wait(REPLIES_AT_ONCE, MAX_DELAY).await {
            Ok(replies) => replies,
            Err(error) => return error,
        };
        *backoff = Backoff::new();
        for Delivery { envelope: reply, .. } in replies {
            let request = reply.headers.get(header::CAUSATION_ID).and_then(|id| id.parse().ok());
            if let Some(caller) = request.and_then(|request| callers.lock().remove(&request)) {
                let _ = caller.send(reply);
            }
        }
    }
}

/// A caller's registration for a reply, which is removed when this is dropped.
pub(super) struct Expected<'a> {
    pub(super) address: Uuid,
    request: Uuid,
    reply: oneshot::Receiver<Envelope>,
    callers: &'a Callers,
}

impl Expected<'_> {
    pub(super) async fn reply(&mut self) -> Envelope {
        match (&mut self.reply).await {
            Ok(reply) => reply,
            Err(_) => std::future::pending().await,
        }
    }
}

impl Drop for Expected<'_> {
    fn drop(&mut self) {
        self.callers.lock().remove(&self.request);
    }
}
