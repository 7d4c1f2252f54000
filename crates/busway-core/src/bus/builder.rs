use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::Bus;
use crate::envelope::MAX_DELAY;
use crate::error::{BoxError, Error};
use crate::gateway::Gateway;
use crate::history::{self, Recorder};
use crate::message::Command;
use crate::observer::{Observer, Report};
use crate::packing::PACKING;
use crate::send::{Outbound, Routes, SendLayer, Sender, names};
use crate::store::Store;
use crate::transport::{Setup, Transport};
use crate::worker::Extras;

/// A bus's settings. Await it, or call [`connect`](Self::connect).
#[must_use = "a builder does nothing until it is awaited"]
pub struct BusBuilder {
    transport: Arc<dyn Transport>,
    store: Option<Arc<dyn Store>>,
    routes: Routes,
    setup: Setup,
    packing: bool,
    layers: Vec<SendLayer>,
    observer: Option<Observer>,
    history: Option<history::Settings>,
    version: Option<String>,
    store_url: Option<String>,
}

impl BusBuilder {
    pub(super) fn new(transport: Arc<dyn Transport>) -> Self {
        Self {
            transport,
            store: None,
            routes: Routes::default(),
            setup: Setup::Create,
            packing: false,
            layers: Vec::new(),
            observer: None,
            history: None,
            version: None,
            store_url: None,
        }
    }

    /// Uses this store, in place of the broker's own if it has one.
    pub fn store(mut self, store: impl IntoStore) -> Self {
        self.store = Some(store.into_store());
        self
    }

    /// Has workers leave the store's URL in the broker, where the `busway` command finds it. It must
    /// hold no password. `busway::connect` does this by itself.
    pub fn store_is_at(mut self, url: impl Into<String>) -> Self {
        self.store_url = Some(url.into());
        self
    }

    /// Sends each `C` to this endpoint, whatever its type says.
    pub fn route<C: Command>(mut self, endpoint: impl Into<String>) -> Self {
        self.routes.configure(C::NAME, TypeId::of::<C>(), endpoint.into());
        self
    }

    /// Sends here each command that no endpoint is known for, which is otherwise an error.
    pub fn fallback_route(mut self, endpoint: impl Into<String>) -> Self {
        self.routes.fallback = Some(endpoint.into());
        self
    }

    /// Creates nothing in the broker or the store, and fails where something is missing.
    /// `busway setup` creates it all ahead of time.
    ///
    /// On Redis, the keys for idempotency marks and ordered messages are still created on use.
    pub fn verify_only(mut self) -> Self {
        self.setup = Setup::Verify;
        self
    }

    /// Packs small messages of one type that are sent together into one broker message.
    ///
    /// Workers always understand packs, and handlers see single messages. The broker's own counts
    /// are then of packs, and a consumer in another language must unpack them.
    pub fn packing(mut self) -> Self {
        self.packing = true;
        self
    }

    /// Calls `layer` with each message that this bus or its handlers send, after the layers added
    /// before. That includes requests, sagas' timeouts and the ticks of recurring messages.
    ///
    /// It may change the message. If it returns an error, the send fails with
    /// [`Error::Invalid`]. It runs inside the send, so it must be quick.
    ///
    /// ```
    /// # use busway::prelude::*;
    /// # async fn connect() -> Result<(), busway::Error> {
    /// let bus = busway::connect("memory:")
    ///     .on_send(|message| Ok(message.headers_mut().set("release", "4.2")))
    ///     .await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn on_send(
        mut self,
        layer: impl Fn(&mut Outbound<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.layers.push(Box::new(layer));
        self
    }

    /// Copies this header from a handler's message into each message that the handler sends, unless
    /// the send sets it.
    pub fn propagate(self, header: impl Into<String>) -> Self {
        let header = header.into();
        self.on_send(move |message| {
            message.propagate(&header);
            Ok(())
        })
    }

    /// Calls `observer` as each attempt of this bus's workers ends. It must be quick.
    pub fn observer(mut self, observer: impl Fn(Report<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Some(Box::new(observer));
        self
    }

    /// Keeps an entry in the store for each send and attempt of this bus, for this long. No entry
    /// holds a body. [`Admin::trace`](crate::admin::Admin::trace) searches them.
    pub fn history(mut self, retention: Duration) -> Self {
        self.history =
            Some(history::Settings { retention: retention.min(MAX_DELAY), keeps_bodies: false });
        self
    }

    /// As [`history`](Self::history), and each send's entry holds the first 16 KiB of its body.
    pub fn history_with_bodies(self, retention: Duration) -> Self {
        let mut builder = self.history(retention);
        builder.history.iter_mut().for_each(|it| it.keeps_bodies = true);
        builder
    }

    /// Gives the application's version, which its workers show to operators.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = Some(version.into());
        self
    }

    /// Prepares the broker and the store, and begins to help relay the store's waiting list.
    pub async fn connect(self) -> Result<Bus, Error> {
        for endpoint in self.routes.configured_endpoints() {
            names::check_endpoint(endpoint).map_err(Error::BadName)?;
        }
        let combiner = self.packing.then_some(PACKING);
        let history = self.history.map(|it| Recorder::new(it, self.transport.capabilities().clock));
        let witness = history.as_ref().map(Recorder::witness);
        let gateway =
            Gateway::open(self.transport, self.store, self.setup, combiner, witness).await?;
        let mut observers = Vec::from_iter(self.observer);
        if let Some(recorder) = history.clone() {
            gateway.store("`.history(..)`")?;
            observers.push(Box::new(move |report| recorder.record_attempt(report)));
        }
        let sender = Sender { gateway, routes: self.routes, layers: self.layers, observers };
        Bus::new(sender, Extras { history, version: self.version, store_url: self.store_url }).await
    }
}

brief_debug!(BusBuilder, |it| transport = it.transport, store = it.store);

impl IntoFuture for BusBuilder {
    type Output = Result<Bus, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.connect())
    }
}

macro_rules! into_shared {
    ($(#[$doc:meta])* $into:ident::$method:ident -> $seam:ident) => {
        $(#[$doc])*
        pub trait $into {
            /// The value, shared.
            fn $method(self) -> Arc<dyn $seam>;
        }

        impl<T: $seam> $into for T {
            fn $method(self) -> Arc<dyn $seam> {
                Arc::new(self)
            }
        }

        impl $into for Arc<dyn $seam> {
            fn $method(self) -> Self {
                self
            }
        }
    };
}

into_shared! {
    /// A [`Transport`], or an `Arc<dyn Transport>`.
    IntoTransport::into_transport -> Transport
}
into_shared! {
    /// A [`Store`], or an `Arc<dyn Store>`.
    IntoStore::into_store -> Store
}
