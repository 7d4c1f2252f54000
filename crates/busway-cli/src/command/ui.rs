use std::net::SocketAddr;
use std::sync::Arc;

use busway_core::transport::Setup;
use serde_json::json;
use tokio::net::TcpListener;

use super::args::{Servers, Ui};
use super::interrupt::Deferred;
use super::output::Output;
use crate::Dashboard;
use crate::problem::{Kind, Problem};

pub(super) async fn run(servers: &Servers, out: Output, ui: Ui) -> Result<(), Problem> {
    let Ui { bind, token, allow_host, read_only } = ui;
    if token.is_none() && !bind.ip().is_loopback() {
        return Err(Kind::BadInput.because(format_args!(
            "whoever reaches {bind} could read and purge messages: set a token with \
             BUSWAY_UI_TOKEN or --token"
        )));
    }
    let mut dashboard = Dashboard::new(servers.connect(Setup::Verify).await?);
    if let Some(token) = token {
        dashboard = dashboard.token(token).map_err(|weak| Kind::BadInput.because(weak))?;
    }
    if read_only {
        dashboard = dashboard.read_only();
    }
    let dashboard = allow_host.into_iter().fold(dashboard, Dashboard::allow_host);

    let cannot_listen =
        |error| Kind::Other.because(format_args!("cannot listen on {bind}: {error}; see --bind"));
    let listener = TcpListener::bind(bind).await.map_err(cannot_listen)?;
    let address = format!("http://{}/", listener.local_addr().map_err(cannot_listen)?);
    let (interrupt, passes) = (Deferred::new(), Arc::clone(&dashboard.passes));
    out.result(format_args!("The dashboard is at {address}"), json!({"address": address}))?;

    let service = dashboard.router().into_make_service_with_connect_info::<SocketAddr>();
    tokio::select! {
        served = axum::serve(listener, service) => served.map_err(cannot_listen)?,
        () = interrupt.arrival() => passes.stop().await,
    }
    Ok(())
}
