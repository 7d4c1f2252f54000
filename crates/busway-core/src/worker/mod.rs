//! Running endpoints.

mod health;
mod pause;
mod start;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::error::Error;

pub use health::{EndpointHealth, EndpointState, Health};
pub(crate) use start::{Commons, Extras};

/// Endpoints that are consuming. Dropping it stops them in the background.
#[must_use = "dropping a worker stops it: keep it as `let worker = ..`, or await `.run_until_signal()`"]
pub struct Worker {
    task: JoinHandle<Result<(), String>>,
    health: Health,
    stop: CancellationToken,
    /// Whether it was stopped by `shutdown` or `abort`, and not just dropped.
    was_ended: bool,
}

impl Worker {
    /// A view of the worker's health that stays current, and can be cloned into a web handler.
    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// Stops fetching, lets handlers finish within the shutdown timeout, and hands back the rest
    /// at no cost in attempts.
    pub async fn shutdown(mut self) -> Result<(), Error> {
        self.was_ended = true;
        self.stop.cancel();
        let ended = (&mut self.task).await;
        ended.unwrap_or_else(|panic| Err(panic.to_string())).map_err(Error::WorkerPanicked)
    }

    /// Stops at once and tells the broker nothing, as a crash would. It is for tests.
    pub async fn abort(mut self) {
        self.was_ended = true;
        self.task.abort();
        let _ = (&mut self.task).await;
    }

    /// Runs until `stop` completes, and then shuts down.
    pub async fn run_until(self, stop: impl IntoFuture) -> Result<(), Error> {
        self.stop.run_until_cancelled(stop.into_future()).await;
        self.shutdown().await
    }

    /// Runs until SIGTERM or Ctrl-C, and then shuts down.
    pub async fn run_until_signal(self) -> Result<(), Error> {
        self.run_until(stop_signal().map_err(Error::Signal)?).await
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if !self.was_ended {
            let endpoints = Vec::from_iter(self.health.endpoints().into_iter().map(|it| it.name));
            tracing::warn!(
                ?endpoints,
                "a worker was dropped, and stops: keep it in a named variable"
            );
            self.stop.cancel();
        }
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}

brief_debug!(Worker, |it| endpoints = it.health.endpoints());
