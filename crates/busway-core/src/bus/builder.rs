use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Bus;
use crate::error::Error;
use crate::gateway::Gateway;
use crate::message::Command;
use crate::send::{Routes, Sender, names};
use crate::store::Store;
use crate::transport::{Setup, Transport};

/// A bus's settings. Await it, or call [`connect`](Self::connect).
#[derive(Debug)]
#[must_use = "a builder does nothing until it is awaited"]
pub struct BusBuilder {
    transport: Arc<dyn Transport>,
    store: Option<Arc<dyn Store>>,
    routes: BTreeMap<&'static str, String>,
    setup: Setup,
}

impl BusBuilder {
    pub(super) fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, store: None, routes: BTreeMap::new(), setup: Setup::Create }
    }

    /// Uses this store, in place of the broker's own if it has one.
    pub fn store(mut self, store: impl IntoStore) -> Self {
        self.store = Some(store.into_store());
        self
    }

    /// Sends each `C` to this endpoint, whatever its type says.
    pub fn route<C: Command>(mut self, endpoint: impl Into<String>) -> Self {
        self.routes.insert(C::NAME, endpoint.into());
        self
    }

    /// Creates nothing in the broker or the store, and fails where something is missing.
    pub fn verify_only(mut self) -> Self {
        self.setup = Setup::Verify;
        self
    }

    /// Prepares the broker and the store, and begins to help relay the store's waiting list.
    pub async fn connect(self) -> Result<Bus, Error> {
        for endpoint in self.routes.values() {
            names::check_endpoint(endpoint).map_err(Error::BadName)?;
        }
        let gateway = Gateway::open(self.transport, self.store, self.setup).await?;
        Bus::new(Sender { gateway, routes: Routes::new(self.routes) }).await
    }
}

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
