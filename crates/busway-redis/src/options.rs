use busway_core::transport::BrokerError;

/// How Busway uses a Redis server. A URL sets the same with `?prefix=` and `?replicas=`.
#[derive(Clone, Debug)]
pub struct RedisOptions {
    pub(crate) prefix: String,
    pub(crate) replicas: u16,
}

impl RedisOptions {
    /// The prefix `busway`, and no waiting for replicas.
    pub fn new() -> Self {
        Self { prefix: "busway".to_owned(), replicas: 0 }
    }

    /// Starts every key with `prefix`. Buses with different prefixes do not see each other.
    #[must_use]
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Reports a send as stored only once this many replicas have it.
    #[must_use]
    pub fn replicas(self, replicas: u16) -> Self {
        Self { replicas, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), BrokerError> {
        // A brace would change which part of a key picks its slot in a cluster.
        if self.prefix.is_empty() || self.prefix.contains(['{', '}']) {
            return Err(BrokerError::refused(format_args!(
                "the Redis key prefix {:?} is empty or holds a brace; use a name such as `busway`",
                self.prefix
            )));
        }
        Ok(())
    }
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self::new()
    }
}
