use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Permits, States};
use crate::consumer::Status;
use crate::send::Sender;

/// What all the attempts of one handler in one worker share.
pub(crate) struct Site {
    pub(crate) endpoint: String,
    pub(crate) message_type: &'static str,
    pub(crate) handler: String,
    /// Its place among the endpoint's handlers.
    pub(crate) index: usize,
    /// A hash of the endpoint, the message's type and the handler's first name. Marks and outgoing
    /// ids derive from it.
    pub(crate) identity: Uuid,
    /// Whether it is an `on_exhausted` handler.
    pub(crate) is_reaction: bool,
    /// Whether its attempts end in a commit.
    pub(crate) transactional: bool,
    pub(crate) keep_marks: Duration,
    /// The application's state, and what features share among the endpoint's attempts.
    pub(crate) states: Arc<States>,
    pub(crate) permits: Arc<Permits>,
    pub(crate) status: Arc<Status>,
    pub(crate) sender: Arc<Sender>,
    pub(crate) shutdown: CancellationToken,
}

impl Site {
    /// What a feature shares among the endpoint's attempts.
    pub(crate) fn resource<T: 'static>(&self) -> &T {
        self.states.get().expect("a worker gives each endpoint the resources of every feature")
    }
}
