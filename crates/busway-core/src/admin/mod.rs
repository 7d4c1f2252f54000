//! Inspecting queues, and repairing what is stuck.

mod dead_letter;
mod keys;
mod pass;
mod query;
mod retire;
mod scheduled;
mod status;
mod tracking;

use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;

use crate::backend::deadline::{self, within};
use crate::envelope::Priority;
use crate::error::Error;
use crate::gateway::{Gateway, StoreHandle};
use crate::message::Kind;
use crate::send::{
    Cancelling, Commands, Draft, Events, Many, Options, Routes, Sender, Sending, names,
};
use crate::store::{Peek, ReceiverOptions, Scheduled, Store};
use crate::transport::{Depth, Finding, QueueSpec, Setup, Transport};
use crate::{adoption, priority, recurring, saga};

pub use crate::adoption::Backlog;
pub use crate::limits::WaitingKey;
pub use crate::recurring::RecurringMessage;
pub use crate::saga::{RunningSaga, SagaId};
pub use dead_letter::DeadLetter;
pub use pass::{Action, Pass};
pub use query::DeadLetters;
use query::Source;
pub use status::EndpointStatus;
pub use tracking::JobPage;

/// A bus's queues, dead letters and scheduled messages.
///
/// ```
/// # use busway::prelude::*;
/// # async fn mend(bus: Bus) -> Result<(), BoxError> {
/// let admin = bus.admin();
/// for letter in admin.dead_letters("billing").limit(20).list().await? {
///     println!("{} after {} attempts: {}", letter.id(), letter.attempts(), letter.error());
/// }
/// admin.dead_letters("billing").error_contains("timed out").replay().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Admin(Arc<Sender>);

impl Admin {
    pub(crate) fn new(sender: Arc<Sender>) -> Self {
        Self(sender)
    }

    /// Connects without a bus, for a short-lived tool. Unlike a bus, it does not help to relay the
    /// store's waiting list. With [`Setup::Verify`] it creates nothing.
    pub async fn connect(
        transport: Arc<dyn Transport>,
        store: Option<Arc<dyn Store>>,
        setup: Setup,
    ) -> Result<Self, Error> {
        let gateway = Gateway::open(transport, store, setup, None, None).await?;
        if let (Setup::Create, Ok(store)) = (setup, gateway.store("setting up")) {
            // Some stores create a waiting list only when it is opened, so open and close it.
            let (list, options) = (store.waiting_list(), ReceiverOptions::new(deadline::CALL));
            let opened = store.backend().receiver(&list, options);
            within(deadline::SETUP, async { opened.await?.close().await }).await?;
        }
        Ok(Self(Arc::new(Sender {
            gateway,
            routes: Routes::default(),
            layers: Vec::new(),
            observers: Vec::new(),
        })))
    }

    /// Every endpoint that has a queue, by name, with the events that it subscribes to.
    pub async fn endpoints(&self) -> Result<Vec<QueueSpec>, Error> {
        let mut queues = within(deadline::CALL, self.0.gateway.broker().transport.queues()).await?;
        queues.retain(|queue| priority::is_endpoint(&queue.name));
        queues.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(queues)
    }

    /// How many messages an endpoint has.
    pub async fn depth(&self, endpoint: &str) -> Result<Depth, Error> {
        names::check_endpoint(endpoint).map_err(Error::BadName)?;
        self.depth_with(endpoint, self.0.gateway.store.as_ref()).await
    }

    async fn depth_with(
        &self,
        endpoint: &str,
        store: Option<&StoreHandle>,
    ) -> Result<Depth, Error> {
        let (broker, mut parts) = (self.0.gateway.broker(), Vec::new());
        for queue in priority::queues_of(endpoint, &broker.paused().await?) {
            parts.push(within(deadline::CALL, broker.transport.depth(&queue)).await?);
        }
        // An endpoint with order or limits moves its messages into the store, so count those too.
        if let Some(store) = store {
            parts.push(Depth { dead: 0, ..store.depth_of_lines(endpoint).await? });
        }
        Ok(parts.into_iter().reduce(Depth::plus).unwrap_or_default())
    }

    /// Up to `limit` of the messages that are ready in an endpoint's queue, oldest first. They stay
    /// there. RabbitMQ refuses, since it counts a look as a delivery.
    pub async fn waiting(&self, endpoint: &str, limit: usize) -> Result<Vec<Scheduled>, Error> {
        names::check_endpoint(endpoint).map_err(Error::BadName)?;
        let (broker, mut waiting) = (self.0.gateway.broker(), Vec::new());
        for queue in priority::queues_of(endpoint, &broker.paused().await?) {
            let entries = within(deadline::CALL, broker.transport.peek(&queue, Peek::first(limit)));
            for Scheduled { due, envelope, .. } in entries.await? {
                let messages = envelope.unpack().unwrap_or_else(|| vec![envelope]);
                waiting.extend(messages.into_iter().map(|message| Scheduled::ready(due, message)));
            }
        }
        waiting.sort_by_key(|message| message.due);
        waiting.truncate(limit);
        Ok(waiting)
    }

    /// An endpoint's dead letters, to narrow down and then list, replay or purge.
    pub fn dead_letters(&self, endpoint: impl Into<String>) -> DeadLetters {
        DeadLetters::new(Arc::clone(&self.0), Source::Endpoint(endpoint.into()))
    }

    /// The messages that the broker refused when the store's relay sent them.
    pub fn parked(&self) -> DeadLetters {
        DeadLetters::new(Arc::clone(&self.0), Source::WaitingList)
    }

    /// Every schedule with its next tick, soonest first: those of endpoints, and those that were made
    /// at run time.
    pub async fn schedules(&self) -> Result<Vec<RecurringMessage>, Error> {
        let store = self.0.gateway.store("listing schedules")?;
        Ok(recurring::list(store, self.0.gateway.clock.now()).await?)
    }

    /// Removes a schedule that was made at run time, and says whether there was one.
    pub async fn unschedule(&self, name: impl Display) -> Result<bool, Error> {
        recurring::stored::unschedule(&self.0, &name.to_string()).await
    }

    /// Moves another bus's messages in the store to this bus, and returns how many it moved.
    ///
    /// Use it when a broker was replaced and its store was kept. [`diagnose`](Self::diagnose) names
    /// each bus whose messages nothing relays.
    pub async fn adopt(&self, from: &str) -> Result<usize, Error> {
        let store = self.0.gateway.store("adopting messages")?;
        self.move_backlog(from, store.bus()).await
    }

    /// As [`adopt`](Self::adopt), to the bus that the store knows as `to`.
    pub async fn move_backlog(&self, from: &str, to: &str) -> Result<usize, Error> {
        let store = self.0.gateway.store("adopting messages")?;
        if from == to {
            return Err(Error::BadName(format!("the messages already belong to {to:?}")));
        }
        let moved = adoption::move_lists(store, from, to).await?;
        recurring::move_ticks(store, from, to).await?;
        recurring::stored::move_all(store, from, to).await?;
        Ok(moved)
    }

    /// Each bus that has messages in the store, this one included.
    pub async fn backlogs(&self) -> Result<Vec<Backlog>, Error> {
        let store = self.0.gateway.store("listing backlogs")?;
        Ok(adoption::backlogs(store, None).await?)
    }

    /// Removes the message that waits under this schedule key, and says whether it did.
    pub fn cancel(&self, key: impl Display) -> Cancelling<'_> {
        Cancelling::new(&self.0, None, key)
    }

    /// Up to `limit` unfinished sagas, of one name or of all, that have waited longest first.
    pub async fn sagas(&self, name: Option<&str>, limit: usize) -> Result<Vec<RunningSaga>, Error> {
        let store = self.0.gateway.transactional_store("listing sagas")?;
        Ok(saga::running(store, name, limit).await?)
    }

    /// The [JSON](RunningSaga::record) of the saga of this name and key, unless it has finished or never started.
    pub async fn saga(&self, name: &str, key: &str) -> Result<Option<String>, Error> {
        let store = self.0.gateway.transactional_store("reading a saga")?;
        Ok(saga::read(store, SagaId { name: name.to_owned(), key: key.to_owned() }).await?)
    }

    /// Creates an endpoint's queue if it is missing, and changes its subscriptions.
    pub async fn declare(&self, queue: &QueueSpec) -> Result<(), Error> {
        Self::check_queue(queue)?;
        Ok(self.0.gateway.broker().declare(queue).await?)
    }

    /// Creates an endpoint's queues for high and low priorities, which a bus that may create things
    /// does by itself when it first sends with one.
    pub async fn declare_priorities(&self, endpoint: &str) -> Result<(), Error> {
        names::check_endpoint(endpoint).map_err(Error::BadName)?;
        for priority in [Priority::High, Priority::Low] {
            self.0.gateway.broker().declare(&QueueSpec::new(priority.queue_of(endpoint))).await?;
        }
        Ok(())
    }

    /// Refuses a queue whose name, or one of whose events' names, breaks the rules.
    pub fn check_queue(queue: &QueueSpec) -> Result<(), Error> {
        names::check_endpoint(&queue.name).map_err(Error::BadName)?;
        for event in queue.subscribe.iter().chain(&queue.unsubscribe) {
            names::check_key("event's type", event).map_err(Error::BadName)?;
        }
        Ok(())
    }

    /// Pauses or resumes an endpoint in every worker. Handlers that are running finish, and other
    /// messages wait in the queue.
    pub async fn set_paused(&self, endpoint: &str, paused: bool) -> Result<(), Error> {
        names::check_endpoint(endpoint).map_err(Error::BadName)?;
        let transport = &self.0.gateway.broker().transport;
        Ok(within(deadline::CALL, transport.set_paused(endpoint, paused)).await?)
    }

    /// The endpoints that are paused.
    pub async fn paused(&self) -> Result<Vec<String>, Error> {
        let mut paused = self.0.gateway.broker().paused().await?;
        paused.retain(|queue| priority::is_endpoint(queue));
        Ok(paused)
    }

    /// The versions of the broker and the store, their settings that can lose messages, and the
    /// messages in the store that belong to other buses.
    pub async fn diagnose(&self) -> Result<Vec<Finding>, Error> {
        let mut findings = self.0.gateway.diagnose().await?;
        if let Ok(store) = self.0.gateway.store("diagnosing") {
            findings.extend(adoption::findings(store).await?);
        }
        Ok(findings)
    }

    /// Refuses a wire name and JSON body that could never be sent, without asking the broker.
    pub fn check_json(&self, name: &str, body: Bytes) -> Result<(), Error> {
        let draft = Draft::from_json(name, Kind::Event, body)?;
        self.0.address(draft, &Options::default(), None, self.0.gateway.clock.now()).map(drop)
    }

    /// Sends commands given as a wire name and JSON bodies. Add `.to(endpoint)`.
    pub fn send_json(
        &self,
        name: &str,
        bodies: impl IntoIterator<Item = Bytes>,
    ) -> Sending<'_, Commands, Many> {
        self.sending(name, Kind::Command { to: None }, bodies)
    }

    /// Publishes events given as a wire name and JSON bodies.
    pub fn publish_json(
        &self,
        name: &str,
        bodies: impl IntoIterator<Item = Bytes>,
    ) -> Sending<'_, Events, Many> {
        self.sending(name, Kind::Event, bodies)
    }

    fn sending<K>(
        &self,
        name: &str,
        kind: Kind,
        bodies: impl IntoIterator<Item = Bytes>,
    ) -> Sending<'_, K, Many> {
        let drafts = bodies.into_iter().map(|body| Draft::from_json(name, kind, body));
        Sending::new(&self.0, None, Error::collect(drafts).map(Many))
    }
}
