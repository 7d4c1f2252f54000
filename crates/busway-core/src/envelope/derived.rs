//! Deterministic ids, which are the same for every attempt at a message and every duplicate of it.

use uuid::{Builder, Uuid, Version};

use super::{Envelope, header};

impl Envelope {
    /// The key that its sender gave it, unless that is empty.
    pub(crate) fn idempotency_key(&self) -> Option<&str> {
        self.headers.get(header::IDEMPOTENCY_KEY).filter(|key| !key.is_empty())
    }

    /// The key of the message's mark, which all messages with one idempotency key share.
    pub(crate) fn derive_mark(&self, handler: &Uuid) -> Uuid {
        match self.idempotency_key() {
            Some(key) => as_v7(Uuid::new_v5(handler, ["key:", key].concat().as_bytes())),
            None => self.derive_id(handler, ""),
        }
    }

    /// A UUIDv7 with a hash of the message's id in place of its random bits. If the message's id is
    /// a UUIDv7, its timestamp is kept, so that a database appends to the end of its index.
    ///
    /// Stored marks are made this way, so the formula must never change.
    pub(crate) fn derive_id(&self, handler: &Uuid, purpose: &str) -> Uuid {
        let own = self.id().unwrap_or_default();
        let mut id = Uuid::new_v5(handler, [purpose, "id:", own].concat().as_bytes()).into_bytes();
        if let Ok(own) = Uuid::try_parse(own)
            && own.get_version() == Some(Version::SortRand)
        {
            id[..6].copy_from_slice(&own.as_bytes()[..6]);
        }
        as_v7(Uuid::from_bytes(id))
    }
}

fn as_v7(id: Uuid) -> Uuid {
    Builder::from_bytes(id.into_bytes()).with_version(Version::SortRand).into_uuid()
}
