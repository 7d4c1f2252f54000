//! An envelope as a stream entry: a field for each header, and then `body`.

use std::fmt;

use busway_core::Bytes;
use busway_core::envelope::{Envelope, Headers, header};
use busway_core::transport::BrokerError;
use redis::{Cmd, RedisWrite, ToRedisArgs, Value};

use super::MOST_ARGUMENTS;
use crate::server::resp::{self, Token};
use crate::server::unexpected;

const BODY: &[u8] = b"body";

/// The only field of an entry that has more of them than one command can write. See `append.lua`.
const PACKED: &[u8] = b"busway-packed";

/// A stream id: milliseconds in the upper half, and a sequence number in the lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EntryId(pub(crate) u128);

impl EntryId {
    pub(crate) fn of(value: &Value) -> Option<Self> {
        Self::parse(bytes(value))
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let (time, sequence) = str::from_utf8(text).ok()?.split_once('-')?;
        let half = |digits: &str| digits.parse::<u64>().ok().map(u128::from);
        Some(Self(half(time)? << 64 | half(sequence)?))
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", (self.0 >> 64) as u64, self.0 as u64)
    }
}

impl ToRedisArgs for EntryId {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        out.write_arg_fmt(self);
    }
}

/// A field's name and value.
pub(crate) type Field<'a> = (&'a [u8], &'a [u8]);

pub(crate) fn header_fields(headers: &Headers) -> impl Iterator<Item = Field<'_>> {
    headers.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes()))
}

pub(crate) fn fields_of(envelope: &Envelope) -> impl Iterator<Item = Field<'_>> {
    header_fields(&envelope.headers).chain([(BODY, &*envelope.body)])
}

pub(crate) fn xadd(stream: &str, envelope: &Envelope) -> Cmd {
    let arguments = 5 + 2 * envelope.headers.len();
    if arguments > MOST_ARGUMENTS {
        return redis::cmd("XADD").arg((stream, "*", PACKED, pack(fields_of(envelope)))).take();
    }
    let mut command = Cmd::with_capacity(arguments, 9 + stream.len() + envelope.size());
    command.arg("XADD").arg(stream).arg("*");
    for (name, value) in fields_of(envelope) {
        command.write_arg(name);
        command.write_arg(value);
    }
    command
}

/// Fields as one MessagePack array of strings, which a script unpacks in a single call.
pub(crate) fn pack<'a>(fields: impl Iterator<Item = Field<'a>>) -> Vec<u8> {
    let parts: Vec<_> = fields.flat_map(|(name, value)| [name, value]).collect();
    let mut packed = Vec::with_capacity(parts.iter().map(|part| part.len() + 5).sum::<usize>() + 5);
    // Writing to a `Vec` cannot fail, and Redis holds no string of 4 GiB.
    let _ = rmp::encode::write_array_len(&mut packed, parts.len() as u32);
    for part in parts {
        let _ = rmp::encode::write_str_len(&mut packed, part.len() as u32);
        packed.extend_from_slice(part);
    }
    packed
}

/// The entries in a reply to XRANGE.
pub(crate) fn entries(
    range: Value,
) -> Result<impl Iterator<Item = (EntryId, Fields)>, BrokerError> {
    let Value::Array(entries) = range else { return Err(unexpected()) };
    Ok(entries.into_iter().filter_map(|entry| {
        let Value::Array(mut entry) = entry else { return None };
        let Some(Value::Array(fields)) = entry.pop() else { return None };
        Some((EntryId::of(entry.first()?)?, Fields::new(fields)))
    }))
}

/// Gives `each` the message of each entry in a sealed reply to XREADGROUP, and whether it is whole.
pub(crate) fn read(
    mut sealed: Vec<u8>,
    mut each: impl FnMut(EntryId, (Envelope, bool)),
) -> Option<()> {
    sealed.extend(b"\r\n");
    let (mut rest, mut fields) = (&sealed[..], Vec::new());
    let string = |token| if let Token::String(text) = token { Some(text) } else { None };
    let Token::Parent(entries) = resp::take(&mut rest)? else { return None };
    for _ in 0..entries {
        let mut next = || resp::take(&mut rest);
        let (Token::Parent(2), Token::String(id)) = (next()?, next()?) else { return None };
        // An entry that was deleted while it was pending has no fields.
        let Token::Parent(parts) = next()? else { continue };
        fields.clear();
        for _ in 0..parts / 2 {
            fields.push((string(next()?)?, string(next()?)?));
        }
        let id = EntryId::parse(id)?;
        let packed =
            if let [(PACKED, packed)] = fields[..] { Fields::unpack(packed) } else { None };
        each(id, packed.map_or_else(|| message(&fields, id), |fields| fields.to_message(id)));
    }
    Some(())
}

/// The envelope, and whether it holds all that the fields do: its headers are only text.
fn envelope(fields: &[Field<'_>]) -> (Envelope, bool) {
    // The last such field, so that a header may be called `body` too.
    let body_at = fields.iter().rposition(|(name, _)| *name == BODY);
    let body = body_at.map(|at| Bytes::copy_from_slice(fields[at].1)).unwrap_or_default();

    let size: usize = fields.iter().map(|(name, value)| name.len() + value.len()).sum();
    let (mut headers, mut is_whole) =
        (Headers::with_capacity(size - body.len()), body_at.is_some());
    for (_, (name, value)) in fields.iter().enumerate().filter(|(at, _)| Some(*at) != body_at) {
        match (str::from_utf8(name), str::from_utf8(value)) {
            (Ok(name), Ok(value)) => headers.push(name, value),
            _ => is_whole = false,
        }
    }
    (Envelope { headers, body }, is_whole)
}

/// The same, with the entry's id for a message that has none.
fn message(fields: &[Field<'_>], id: EntryId) -> (Envelope, bool) {
    let (mut envelope, is_whole) = envelope(fields);
    if envelope.id().is_none() {
        envelope.headers.set(header::ID, id);
    }
    (envelope, is_whole)
}

/// An entry's names and values in turn, whatever their bytes.
pub(crate) struct Fields(Vec<Value>);

impl Fields {
    fn new(values: Vec<Value>) -> Self {
        match values.as_slice() {
            [name, packed] if bytes(name) == PACKED => Self::unpack(bytes(packed)),
            _ => None,
        }
        .unwrap_or(Self(values))
    }

    pub(crate) fn unpack(mut packed: &[u8]) -> Option<Self> {
        let count = rmp::decode::read_array_len(&mut packed).ok().filter(|count| count % 2 == 0)?;
        let part = |_| {
            let length = rmp::decode::read_str_len(&mut packed).ok()?;
            Some(Value::BulkString(packed.split_off(..length as usize)?.to_vec()))
        };
        let parts = (0..count).map(part).collect::<Option<_>>()?;
        packed.is_empty().then_some(Self(parts))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Field<'_>> {
        self.0.as_chunks().0.iter().map(|[name, value]| (bytes(name), bytes(value)))
    }

    pub(crate) fn to_envelope(&self) -> Envelope {
        envelope(&Vec::from_iter(self.iter())).0
    }

    /// The entry's message, and whether it holds all that the fields do.
    pub(crate) fn to_message(&self, id: EntryId) -> (Envelope, bool) {
        message(&Vec::from_iter(self.iter()), id)
    }
}

fn bytes(value: &Value) -> &[u8] {
    match value {
        Value::BulkString(bytes) => bytes,
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_envelope_survives_packing(
            headers in prop::collection::hash_map("body|.{0,40}", ".{0,300}", 0..20),
            body: Vec<u8>,
        ) {
            let envelope = Envelope { headers: headers.iter().collect(), body: body.into() };
            let fields = Fields::unpack(&pack(fields_of(&envelope))).unwrap();
            prop_assert_eq!(super::envelope(&Vec::from_iter(fields.iter())), (envelope, true));
        }

        #[test]
        fn a_payload_that_is_cut_short_is_not_unpacked(body: Vec<u8>, cut: prop::sample::Index) {
            let packed = pack([(BODY, body.as_slice())].into_iter());
            prop_assert!(Fields::unpack(&packed[..cut.index(packed.len())]).is_none());
        }

        #[test]
        fn an_id_survives_its_text(id: u128) {
            let text = Value::BulkString(EntryId(id).to_string().into());
            prop_assert_eq!(EntryId::of(&text), Some(EntryId(id)));
        }
    }
}
