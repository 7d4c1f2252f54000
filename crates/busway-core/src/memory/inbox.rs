use std::collections::HashMap;

use futures_util::StreamExt;
use futures_util::stream::poll_fn;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::envelope::Envelope;
use crate::transport::{self, Receiver};

#[derive(Default)]
pub(super) struct Inboxes(Mutex<HashMap<String, mpsc::UnboundedSender<Envelope>>>);

impl Inboxes {
    pub(super) fn open(&self, name: &str) -> Box<dyn Receiver> {
        let (sender, mut replies) = mpsc::unbounded_channel();
        let mut inboxes = self.0.lock();
        inboxes.retain(|_, inbox| !inbox.is_closed());
        inboxes.insert(name.to_owned(), sender);
        transport::inbox(poll_fn(move |cx| replies.poll_recv(cx)).ready_chunks(512).map(Ok))
    }

    pub(super) fn send(&self, name: &str, reply: &Envelope) {
        self.0.lock().get(name).map(|inbox| inbox.send(reply.clone()));
    }
}
