//! The durable pull consumer of a work-queue stream, which all its readers share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use busway_core::transport::BrokerError;
use serde_json::{Value, json};

use crate::api::{self, code, unless};
use crate::connection::{Connection, Request, lost};
use crate::names::{CONSUMER, Stream};
use crate::pull::Pull;
use crate::server::Server;

/// The longest lease that is worth waiting out before a longer one replaces it.
const WORTH_WAITING: Duration = Duration::from_secs(2);

pub(crate) struct Consumer {
    pub(crate) server: Arc<Server>,
    stream: String,
    lease: Duration,
    is_checked: AtomicBool,
}

impl Consumer {
    pub(crate) fn new(server: &Arc<Server>, stream: Stream<'_>, lease: Duration) -> Self {
        let stream = server.names.stream(stream);
        Self { server: Arc::clone(server), stream, lease, is_checked: AtomicBool::new(false) }
    }

    async fn call(&self, operation: &str, body: Value) -> Result<Value, api::ApiError> {
        self.server.connection.call(operation, &format!("{}.{CONSUMER}", self.stream), body).await
    }

    pub(crate) async fn info(&self) -> Result<Option<Value>, BrokerError> {
        unless(code::NO_CONSUMER, self.call("CONSUMER.INFO", Value::Null).await)
    }

    /// Creates the consumer, or gives it our lease.
    ///
    /// Its one `ack_wait` is the lease of every worker, also for the messages that they already
    /// hold. So it is never shortened while another worker may count on it.
    pub(crate) async fn ensure(&self) -> Result<(), BrokerError> {
        if let Some(mut info) = self.info().await? {
            let current = Duration::from_nanos(api::number(&info["config"]["ack_wait"]));
            let is_holding = api::number(&info["num_ack_pending"]) > 0;
            let is_in_use = is_holding || api::number(&info["num_waiting"]) > 0;
            if current < self.lease && is_holding && current <= WORTH_WAITING {
                // What a dead worker held then comes back on time, and not after the new lease.
                tokio::time::sleep(current + Duration::from_millis(500)).await;
            }
            if current < self.lease || (current > self.lease && !is_in_use) {
                self.configure(info["config"].take()).await?;
            }
            self.is_checked.store(true, Relaxed);
            return Ok(());
        }
        self.create("").await
    }

    /// Replaces the consumer with one that starts at the oldest message which is not settled.
    pub(crate) async fn restart(&self, description: &str) -> Result<(), BrokerError> {
        unless(code::NO_CONSUMER, self.call("CONSUMER.DELETE", Value::Null).await)?;
        self.create(description).await
    }

    async fn create(&self, description: &str) -> Result<(), BrokerError> {
        // The core limits what a worker holds, and a delayed message is pending while it waits.
        self.configure(json!({
            "durable_name": CONSUMER,
            "description": description,
            "deliver_policy": "all",
            "ack_policy": "explicit",
            "max_deliver": -1,
            "max_ack_pending": -1,
            "max_waiting": 65_536,
        }))
        .await?;
        self.is_checked.store(true, Relaxed);
        Ok(())
    }

    async fn configure(&self, mut config: Value) -> Result<Value, BrokerError> {
        if let Some(config) = config.as_object_mut() {
            config.insert("ack_wait".into(), nanos(self.lease).into());
        }
        let body = json!({ "stream_name": self.stream, "config": config });
        Ok(self.call("CONSUMER.DURABLE.CREATE", body).await?)
    }

    pub(crate) async fn pull(&self, max: usize, wait: Duration) -> Result<Pull, BrokerError> {
        if !self.is_checked.load(Relaxed) {
            self.ensure().await?;
        }
        Pull::start(&self.server, &self.stream, max, wait).await
    }

    /// Has the next pull look for the consumer first. A failed pull does not say whether it is gone.
    pub(crate) fn doubt(&self) {
        self.is_checked.store(false, Relaxed);
    }
}

impl Connection {
    /// Sends acknowledgements of any kind to one consumer. That takes them in order, so only the
    /// last asks for an answer.
    pub(crate) async fn acknowledge(&self, mut acks: Vec<Request>) -> Result<(), BrokerError> {
        let Some(last) = acks.pop() else { return Ok(()) };
        let session = self.session().await?;
        for ack in acks {
            session.tell(ack).await?;
        }
        let answer = self.ask(last).await?;
        if session.closed.is_cancelled() {
            return Err(lost());
        }
        match answer.status {
            None => Ok(()),
            Some(_) => Err(BrokerError::unavailable("a NATS consumer has no leader, or is gone")),
        }
    }
}

pub(crate) fn nanos(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)
}
