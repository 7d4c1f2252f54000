//! Lets concurrent single sends share a round trip.

use std::sync::Arc;

use harness::{Result, job};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::{BATCHES_IN_FLIGHT, Broker, entry};

pub struct Coalescer(mpsc::UnboundedSender<(u64, oneshot::Sender<()>)>);

impl Coalescer {
    pub fn new(broker: &Arc<dyn Broker>) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel::<(u64, oneshot::Sender<()>)>();
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..BATCHES_IN_FLIGHT {
            let (broker, receiver) = (broker.clone(), receiver.clone());
            harness::spawn(async move {
                let (mut batch, most) = (Vec::new(), job().load.senders as usize);
                while receiver.lock().await.recv_many(&mut batch, most).await > 0 {
                    let entries = entry::encode(batch.iter().map(|(id, _)| *id)).collect();
                    broker.store(entries).await?;
                    for (_, stored) in batch.drain(..) {
                        stored.send(()).ok();
                    }
                }
                Ok(())
            });
        }
        Self(sender)
    }

    pub async fn send(&self, id: u64) -> Result<()> {
        let (stored, confirmation) = oneshot::channel();
        self.0.send((id, stored))?;
        Ok(confirmation.await?)
    }
}
