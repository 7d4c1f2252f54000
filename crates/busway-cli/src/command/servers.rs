//! Reaching the broker and the store that the command line names.

use std::sync::Arc;

use busway_core::admin::Admin;
use busway_core::store::Store;
use busway_core::transport::{Setup, Transport};

use super::args::Servers;
use super::output;
use crate::problem::{Kind, Problem};

/// An empty variable counts as unset.
fn given(url: &Option<String>) -> Option<&str> {
    url.as_deref().map(str::trim).filter(|url| !url.is_empty())
}

impl Servers {
    pub(super) fn url(&self) -> Option<&str> {
        given(&self.url)
    }

    pub(super) fn store(&self) -> Option<&str> {
        given(&self.store)
    }

    pub(super) async fn connect(&self, setup: Setup) -> Result<Admin, Problem> {
        let (transport, store) = self.open().await?;
        Ok(Admin::connect(transport, store, setup).await?)
    }

    pub(super) async fn open(&self) -> Result<Opened, Problem> {
        let (url, store) = (self.url(), self.store());
        let url = url.ok_or(Kind::BadInput.because("name the broker with --url or BUSWAY_URL"))?;
        let transport = busway::open_transport(url).await?;
        let store = match store.filter(|store| *store != url || transport.store().is_none()) {
            Some(store) => Some(busway::open_store(store).await?),
            None if transport.store().is_none() => store_of_workers(&*transport).await,
            None => None,
        };
        Ok((transport, store))
    }
}

/// The store whose URL the workers have left in the broker, if it can be opened as it stands.
async fn store_of_workers(transport: &dyn Transport) -> Option<Arc<dyn Store>> {
    let url = transport.queues().await.ok()?.pop()?.store?;
    let open = async {
        // Unlike an entry of `.pgpass`, this would go to any host that the broker names.
        if std::env::var_os("PGPASSWORD").is_some() {
            return Err("PGPASSWORD is sent only to a server that you name".to_owned());
        }
        let store = busway::open_store(&url).await.map_err(|error| error.to_string())?;
        store.prepare(Setup::Verify).await.map_err(|error| error.to_string())?;
        Ok(store)
    };
    let complain = |error: &String| {
        output::note(format_args!(
            "The workers' store at {url} was not opened, so name it with --store: {error}"
        ));
    };
    open.await.inspect_err(complain).ok()
}

type Opened = (Arc<dyn Transport>, Option<Arc<dyn Store>>);
