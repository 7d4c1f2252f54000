//! Ids that every attempt at a message, and every duplicate of it, arrives at again.

use uuid::{Builder, Uuid, Version};

use super::{Envelope, header};

impl Envelope {
    /// The key that its sender gave it, unless that is empty.
    pub(crate) fn idempotency_key(&self) -> Option<&str> {
        self.headers.get(header::IDEMPOTENCY_KEY).filter(|key| !key.is_empty())
    }

    /// A UUIDv7 with a hash in place of its random bits. Where it derives from an id with a time,
    /// it takes that time, so that a database adds it at the end of an index and not all over it.
    ///
    /// Stored marks are these, so it must never change.
    pub(crate) fn derive_id(&self, handler: &Uuid, purpose: &str) -> Uuid {
        let (key, own) = (self.idempotency_key(), self.id().unwrap_or_default());
        let seed = key.map_or([purpose, "id:", own], |key| [purpose, "key:", key]).concat();
        let mut id = Uuid::new_v5(handler, seed.as_bytes()).into_bytes();
        if let (None, Ok(own)) = (key, Uuid::try_parse(own))
            && own.get_version() == Some(Version::SortRand)
        {
            id[..6].copy_from_slice(&own.as_bytes()[..6]);
        }
        Builder::from_bytes(id).with_version(Version::SortRand).into_uuid()
    }
}
