use std::fmt::{self, Display};

use super::{Envelope, header};

/// How soon a command is taken, next to the others that wait for its endpoint.
///
/// While all three have a backlog, a worker takes 16 high messages for each 4 normal ones and each
/// low one, so that none is starved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Priority {
    /// Ahead of the rest.
    High,
    /// What a message has unless it is given another.
    #[default]
    Normal,
    /// Behind the rest.
    Low,
}

impl Priority {
    /// All three, highest first.
    pub const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Low];

    /// The word for it in the `busway-priority` header.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Normal => "normal",
            Self::Low => "low",
        }
    }

    /// The name of the queue that holds an endpoint's commands of this priority. No endpoint's own
    /// name starts with an underscore.
    pub fn queue_of(self, endpoint: &str) -> String {
        if self == Self::Normal { endpoint.to_owned() } else { format!("_{self}_{endpoint}") }
    }

    /// The priority of the commands in a queue, and the endpoint that they are for.
    pub fn of_queue(queue: &str) -> (Self, &str) {
        let high = queue.strip_prefix("_high_").map(|endpoint| (Self::High, endpoint));
        let low = queue.strip_prefix("_low_").map(|endpoint| (Self::Low, endpoint));
        high.or(low).unwrap_or((Self::Normal, queue))
    }
}

impl Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Envelope {
    /// The priority that its sender gave it.
    pub fn priority(&self) -> Priority {
        let Some(word) = self.headers.get(header::PRIORITY) else { return Priority::Normal };
        let mut all = Priority::ALL.into_iter();
        all.find(|it| it.as_str().eq_ignore_ascii_case(word.trim())).unwrap_or_default()
    }
}
