use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle};

use super::BrokerError;

/// A runtime on one thread of its own, for what must go on while handlers block every thread of
/// the application's runtime: heartbeats, and the renewal of leases.
///
/// The first call starts it, and it lasts as long as the process. Nothing on it may block.
pub fn standby_runtime() -> Result<&'static Handle, BrokerError> {
    static STANDBY: OnceLock<std::io::Result<Handle>> = OnceLock::new();
    let start = || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .name("busway-standby".to_owned())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    };
    STANDBY.get_or_init(start).as_ref().map_err(|error| {
        BrokerError::unavailable(format_args!("cannot start Busway's standby thread: {error}"))
    })
}
