//! Lets receivers move deliveries out of memory while the broker is still pushing them.
//!
//! lapin reads whatever the broker pushes, on its own thread and without a limit. That thread calls
//! each receiver after every megabyte, however busy the application's threads are.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

const BYTES_BETWEEN_CALLS: usize = 1 << 20;

pub(crate) trait Relieve: Send + Sync {
    /// Frees memory, if too much has arrived. No connection is read meanwhile.
    fn relieve(&self);
}

/// The receivers of one transport.
#[derive(Default)]
pub(crate) struct Intake(Mutex<Vec<Weak<dyn Relieve>>>);

impl Intake {
    pub(crate) fn add(&self, receiver: Weak<dyn Relieve>) {
        let mut receivers = self.0.lock();
        receivers.retain(|receiver| receiver.strong_count() > 0);
        receivers.push(receiver);
    }
}

/// Counts what one connection reads.
pub(super) struct Meter {
    intake: Arc<Intake>,
    bytes: usize,
}

impl Meter {
    pub(super) fn new(intake: &Arc<Intake>) -> Self {
        Self { intake: Arc::clone(intake), bytes: 0 }
    }

    pub(super) fn count(&mut self, bytes: usize) {
        self.bytes += bytes;
        if self.bytes >= BYTES_BETWEEN_CALLS {
            self.bytes = 0;
            let receivers = Vec::from_iter(self.intake.0.lock().iter().filter_map(Weak::upgrade));
            receivers.iter().for_each(|receiver| receiver.relieve());
        }
    }
}
