//! Several messages of one type in one envelope.
//!
//! A pack has its messages' `type`, an `id`, and their count in `busway-pack`. Its body is a JSON
//! array with one `[headers, body]` pair for each.

mod sending;
mod unpacking;

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serializer};
use serde_json::value::RawValue;

use crate::envelope::{Envelope, Headers, header};

pub(crate) use sending::PACKING;
pub(crate) use unpacking::Unpacking;

/// The most messages in a pack.
pub(crate) const MAX_MESSAGES: usize = 64;

/// The most that the messages in a pack add up to.
pub(crate) const MAX_BYTES: usize = 64 << 10;

/// A larger message gains little from sharing an entry.
pub(crate) const MAX_MESSAGE_BYTES: usize = 4 << 10;

/// Packs one or more messages of one type, whose bodies are JSON.
pub(crate) fn pack<'a>(messages: impl Iterator<Item = &'a Envelope> + Clone) -> Envelope {
    let mut body = Vec::with_capacity(messages.clone().map(|message| message.size() + 32).sum());
    let mut headers = Headers::with_capacity(128);
    let mut count = 0;
    for message in messages {
        if count == 0 {
            headers.push(header::TYPE, message.message_type().unwrap_or_default());
            headers.push(header::ID, message.id().unwrap_or_default());
        }
        body.extend(if count == 0 { b"[[" } else { b",[" });
        let own = message.headers.iter().filter(|(name, _)| *name != header::TYPE);
        // Writing text to a `Vec` cannot fail.
        let _ = serde_json::Serializer::new(&mut body).collect_map(own);
        body.push(b',');
        body.extend_from_slice(&message.body);
        body.push(b']');
        count += 1;
    }
    body.push(b']');
    headers.set(header::PACK, count);
    Envelope { headers, body: body.into() }
}

/// The messages in a pack, or `None` if the envelope is not a valid pack.
pub(crate) fn unpack(pack: &Envelope) -> Option<Vec<Envelope>> {
    let count: usize = pack.headers.get(header::PACK)?.parse().ok()?;
    let message_type = pack.message_type()?;
    let pairs: Vec<(OwnHeaders, &RawValue)> =
        serde_json::from_str(str::from_utf8(&pack.body).ok()?).ok()?;
    let messages = pairs.into_iter().map(|(OwnHeaders(mut headers), body)| {
        headers.push(header::TYPE, message_type);
        Envelope { headers, body: pack.body.slice_ref(body.get().as_bytes()) }
    });
    (messages.len() == count && count > 0).then(|| messages.collect())
}

impl Envelope {
    /// The messages in it, if it is a valid pack.
    pub fn unpack(&self) -> Option<Vec<Self>> {
        unpack(self)
    }
}

struct OwnHeaders(Headers);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for OwnHeaders {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Headers::with_capacity(120)))
    }
}

impl<'de> Visitor<'de> for OwnHeaders {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of strings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Text(name), Text(value))) = map.next_entry()? {
            self.0.push(&name, &value);
        }
        Ok(self)
    }
}
