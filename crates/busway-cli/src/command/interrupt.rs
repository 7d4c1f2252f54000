//! Ctrl-C and SIGTERM end the process at once, unless work has asked to reach a clean stop first.

use std::io;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::watch;

use super::{exit_code, output};
use crate::problem::Kind;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static ARRIVED: LazyLock<watch::Sender<bool>> = LazyLock::new(watch::Sender::default);

/// While this lives, the first signal only asks the work to stop.
pub(super) struct Deferred(());

impl Deferred {
    pub(super) fn new() -> Self {
        DEFERRED.store(true, SeqCst);
        Self(())
    }

    pub(super) fn has_arrived(&self) -> bool {
        *ARRIVED.borrow()
    }

    pub(super) async fn arrival(&self) {
        // It fails only once the sender is gone, and that is static.
        let _ = ARRIVED.subscribe().wait_for(|arrived| *arrived).await;
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        DEFERRED.store(false, SeqCst);
    }
}

#[cfg(unix)]
pub(super) fn listen() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals = signal(kind)?;
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                react();
            }
        });
    }
    Ok(())
}

#[cfg(not(unix))]
pub(super) fn listen() -> io::Result<()> {
    tokio::spawn(async {
        while tokio::signal::ctrl_c().await.is_ok() {
            react();
        }
    });
    Ok(())
}

fn react() {
    if !DEFERRED.load(SeqCst) || ARRIVED.send_replace(true) {
        std::process::exit(exit_code(Kind::Interrupted).into());
    }
    output::note("\nStopping. Interrupt again to stop at once.");
}
