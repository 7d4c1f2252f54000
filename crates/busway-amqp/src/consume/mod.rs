//! One worker's consumer of one queue.

mod early;
mod ledger;
mod prefetch;
mod session;
mod settle;
mod sole;
mod spill;
mod standby;
mod steward;
mod timeout;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    BrokerError, Delivery, Receipt, Receiver, Renewal, Runtime, Settlement,
};
use lapin::types::ShortString;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::Delays;
use crate::connection::{Connections, Intake};
use crate::error::short;
use crate::publish::Publisher;
use session::Session;
use timeout::ConsumerTimeout;

pub(crate) use sole::SoleReceiver;

pub(crate) struct QueueReceiver {
    source: Arc<Source>,
    lease: Duration,
    connections: Arc<Connections>,
    current: Mutex<Option<Running>>,
}

/// The settings of a receiver, which are kept when its channel is replaced.
pub(crate) struct Source {
    queue: ShortString,
    delays: Delays,
    publisher: Arc<Publisher>,
    intake: Arc<Intake>,
    window: AtomicUsize,
    timeout: ConsumerTimeout,
}

impl Source {
    pub(crate) fn new(
        queue: &str,
        delays: Delays,
        publisher: Arc<Publisher>,
        intake: Arc<Intake>,
        longest_hold: Duration,
    ) -> Result<Arc<Self>, BrokerError> {
        let queue = short("queue name", queue)?;
        let timeout = ConsumerTimeout::new(longest_hold);
        Ok(Arc::new(Self { queue, delays, publisher, intake, window: 64.into(), timeout }))
    }
}

struct Running {
    session: Arc<Session>,
    steward: AbortOnDropHandle<Result<(), BrokerError>>,
}

impl QueueReceiver {
    pub(crate) fn new(source: Arc<Source>, lease: Duration, connections: Arc<Connections>) -> Self {
        Self { source, lease, connections, current: Mutex::new(None) }
    }

    fn session(&self) -> Option<Arc<Session>> {
        self.current.lock().as_ref().map(|running| Arc::clone(&running.session))
    }

    fn renewal(&self, lost: Vec<Receipt>) -> Renewal {
        let mut renewal = Renewal::except(lost);
        renewal.hold_limit = self.source.timeout.limit();
        renewal
    }

    async fn open(&self) -> Result<Arc<Session>, BrokerError> {
        let channel = self.connections.channel_with_lease(self.lease).await?;
        let mut current = self.current.lock();
        let running = current.get_or_insert_with(|| {
            let session = Session::new(Arc::clone(&self.source), channel);
            let steward = AbortOnDropHandle::new(tokio::spawn(steward::run(Arc::clone(&session))));
            Running { session, steward }
        });
        Ok(Arc::clone(&running.session))
    }

    async fn take(&self, max: usize, patience: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let session = match self.session() {
            Some(session) => session,
            None => Box::pin(self.open()).await?,
        };
        session.wait(max, patience).await.inspect_err(|_| {
            self.current.lock().take_if(|running| Arc::ptr_eq(&running.session, &session));
        })
    }
}

#[async_trait]
impl Receiver for QueueReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.take(max, Duration::ZERO).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.take(max, poll).await
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        let Some(session) = self.session() else {
            return Ok(self.renewal(receipts.to_vec()));
        };
        let lost = session.lost(receipts);
        if on == Runtime::Standby {
            session.lapse_after(self.lease);
        }
        Ok(self.renewal(lost))
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        match self.session() {
            Some(session) => session.settle(batch).await,
            None => Ok(()),
        }
    }

    async fn flush(&self) -> Result<(), BrokerError> {
        match self.session() {
            Some(session) => session.flush().await,
            None => Ok(()),
        }
    }

    fn set_window(&self, messages: usize) {
        let before = self.source.window.swap(messages, Relaxed);
        if prefetch::for_window(before) != prefetch::for_window(messages)
            && let Some(session) = self.session()
        {
            session.chores.notify_one();
        }
    }

    async fn close(&self) -> Result<(), BrokerError> {
        let Some(Running { session, steward }) = self.current.lock().take() else { return Ok(()) };
        session.state().closing = true;
        session.chores.notify_one();
        steward.await.map_err(BrokerError::unknown)?
    }
}
