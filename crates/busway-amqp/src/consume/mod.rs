//! One worker's hold on one queue.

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
use busway_core::transport::{BrokerError, Delivery, Receipt, Receiver, Settlement};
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

/// What outlasts a channel.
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
    ) -> Result<Arc<Self>, BrokerError> {
        let queue = short("queue name", queue)?;
        let timeout = ConsumerTimeout::default();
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

    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        Ok(self.session().map_or_else(|| receipts.to_vec(), |session| session.lost(receipts)))
    }

    async fn renew_on_standby(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        let lost = self.renew(receipts).await;
        self.session().inspect(|session| session.lapse_after(self.lease));
        lost
    }

    fn hold_limit(&self, wanted: Duration) -> Option<Duration> {
        self.source.timeout.want(wanted)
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
