//! The handle through which an application sends, and starts its endpoints.

mod builder;

use std::fmt::Display;
use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::admin::Admin;
use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::gateway::StoreHandle;
use crate::jobs::Job;
use crate::message::{Command, Message};
use crate::recurring::{Schedule, stored};
use crate::relay;
use crate::request::{Replies, Requesting};
use crate::send::{Cancelling, Draft, Sender, Sending, sending_methods};
use crate::worker::{Commons, Extras, Worker};

pub use builder::{BusBuilder, IntoStore, IntoTransport};

/// A connection to a broker, and to a store if there is one. It is cheap to clone.
///
/// ```
/// use busway::prelude::*;
///
/// #[derive(Serialize, Deserialize, Command)]
/// struct Greet { name: String }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// let bus = busway::connect("memory:").await?;
/// let greeter = Endpoint::new("greeter").handle(async |cmd: Greet| println!("Hi {}", cmd.name));
/// let worker = bus.start(greeter).await?;
/// bus.send(Greet { name: "there".into() }).await?;
/// worker.shutdown().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Bus(Arc<Shared>);

struct Shared {
    sender: Arc<Sender>,
    commons: Commons,
    replies: Replies,
    _stops_its_tasks: DropGuard,
}

impl Bus {
    /// Builds a bus on a transport that the application has set up itself.
    pub fn builder(transport: impl IntoTransport) -> BusBuilder {
        BusBuilder::new(transport.into_transport())
    }

    sending_methods!();

    /// Sends a command, and gives what its handler returns.
    pub fn request<C: Command>(&self, command: C) -> Requesting<'_, C> {
        Requesting::new(&self.0.sender, &self.0.replies, self.send(command))
    }

    /// The [tracked](Sending::tracked) command of type `C` that has this id, whichever process sent it.
    pub fn job<C: Command>(&self, id: impl Display) -> Job<C> {
        Job::new(&self.0.sender, id.to_string())
    }

    /// Removes the message that waits under this schedule key, and says whether it did.
    ///
    /// `true` means that the message will never be delivered. `false` means that none was waiting:
    /// it has left for the broker, was cancelled before, or was never sent.
    pub fn cancel(&self, key: impl Display) -> Cancelling<'_> {
        Cancelling::new(&self.0.sender, None, key)
    }

    /// Sends `message` at each tick of `schedule` from now on, for as long as any bus on this broker
    /// and store is running. It replaces the schedule that has this name, if there is one.
    ///
    /// It needs a store. Of the ticks that are missed while no bus runs, one is sent.
    ///
    /// ```
    /// # use busway::prelude::*;
    /// #[derive(Serialize, Deserialize, Command)]
    /// #[message(to = "mail")]
    /// struct SendDigest(u64);
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), BoxError> {
    /// # let bus = busway::connect("memory:").await?;
    /// bus.schedule("digest-42", Schedule::cron("0 9 * * *", "Europe/Paris"), SendDigest(42)).await?;
    /// assert!(bus.unschedule("digest-42").await?);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn schedule(
        &self,
        name: impl Display,
        schedule: Schedule,
        message: impl Message,
    ) -> Result<(), Error> {
        let (name, draft) = (name.to_string(), Draft::new(&message)?);
        stored::schedule(&self.0.sender, &name, &schedule, draft).await
    }

    /// Removes a schedule that [`schedule`](Self::schedule) made, and says whether there was one.
    /// A tick that is already on its way to the broker still arrives.
    pub async fn unschedule(&self, name: impl Display) -> Result<bool, Error> {
        stored::unschedule(&self.0.sender, &name.to_string()).await
    }

    /// Starts one endpoint, or an array or `Vec` of them.
    ///
    /// Once this returns, their queues exist and every later publish reaches them.
    pub async fn start(
        &self,
        endpoints: impl IntoIterator<Item = Endpoint>,
    ) -> Result<Worker, Error> {
        let endpoints = endpoints.into_iter().collect();
        Worker::start(endpoints, &self.0.sender, &self.0.commons, self.clone()).await
    }

    /// The store, or an error if the bus has none.
    pub fn store(&self) -> Result<&StoreHandle, Error> {
        self.0.sender.gateway.store("`bus.store()`")
    }

    /// Queue depths and dead letters.
    pub fn admin(&self) -> Admin {
        Admin::new(Arc::clone(&self.0.sender))
    }

    async fn new(sender: Sender, extras: Extras) -> Result<Self, Error> {
        let (sender, stop) = (Arc::new(sender), CancellationToken::new());
        let stops_its_tasks = stop.clone().drop_guard();
        if let Some(history) = extras.history.clone() {
            let (sender, stop) = (Arc::clone(&sender), stop.clone());
            tokio::spawn(async move { history.write_until(&sender.gateway, &stop).await });
        }
        let commons = Commons::new(&sender, relay::start(&sender, &stop).await?, extras);
        let replies = Replies::new(&sender, &stop);
        Ok(Self(Arc::new(Shared { sender, commons, replies, _stops_its_tasks: stops_its_tasks })))
    }

    fn sending<Kind, Count>(&self, drafts: Result<Count, Error>) -> Sending<'_, Kind, Count> {
        Sending::new(&self.0.sender, None, drafts)
    }
}

brief_debug!(Bus, |it| sender = it.0.sender);
