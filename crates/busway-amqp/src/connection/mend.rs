//! Rewrites the incoming frames that lapin could not parse.
//!
//! RabbitMQ relays any bytes in a short string, such as a binary correlation id, and tables of
//! any depth. lapin drops the whole connection over either, and cannot send a NUL on, so one
//! foreign message would stop every worker. Here the odd bytes of such a string are
//! percent-encoded, and a table that is too deep becomes a byte array.

use std::io;

use lapin::protocol::constants::{FRAME_BODY, FRAME_HEADER, FRAME_HEARTBEAT, FRAME_METHOD};
use lapin::types::{MAX_FIELD_NESTING, ShortString};

const BASIC_DELIVER: [u8; 4] = [0, 60, 0, 60];

/// A frame's type, channel and size.
pub(super) const FRAME_PREFIX: usize = 7;

#[derive(Clone, Copy)]
enum Field {
    Fixed(usize),
    Short,
    Table,
}

use Field::{Fixed, Short, Table};

/// Method, consumer tag, delivery tag and redelivered flag, exchange, routing key.
const DELIVER: [Field; 5] = [Fixed(4), Short, Fixed(9), Short, Short];

/// The basic properties, in the order of their flags.
#[rustfmt::skip]
const PROPERTIES: [Field; 14] = [
    Short, Short, Table, Fixed(1), Fixed(1), Short, Short, Short, Short, Fixed(8), Short, Short,
    Short, Short,
];

/// Mends the frame that begins at `start`, if all of it is there, and returns where it now ends.
pub(super) fn mend_frame(bytes: &mut Vec<u8>, start: usize) -> io::Result<Option<usize>> {
    let Some(&[kind, _, _, size @ ..]) = bytes[start..].first_chunk::<FRAME_PREFIX>() else {
        return Ok(None);
    };
    if ![FRAME_METHOD, FRAME_HEADER, FRAME_BODY, FRAME_HEARTBEAT].contains(&kind) {
        return Err(io::Error::other("the peer does not speak AMQP: check the scheme and port"));
    }
    let payload = start + FRAME_PREFIX;
    let end = payload + u32::from_be_bytes(size) as usize + 1;
    let Some(bytes_after) = bytes.len().checked_sub(end) else { return Ok(None) };

    let is_delivery = kind == FRAME_METHOD && bytes[payload..].starts_with(&BASIC_DELIVER);
    let mut walk = Walk { bytes, at: payload - size.len() };
    // A malformed frame is left for lapin to report.
    if kind == FRAME_HEADER {
        walk.sized(Walk::properties);
    } else if is_delivery {
        walk.sized(|walk| DELIVER.into_iter().try_for_each(|field| walk.field(field)));
    }
    Ok(Some(bytes.len() - bytes_after))
}

struct Walk<'a> {
    bytes: &'a mut Vec<u8>,
    at: usize,
}

impl Walk<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let taken = *self.bytes.get(self.at..)?.first_chunk()?;
        self.at += N;
        Some(taken)
    }

    /// Walks what follows a length, one `item` at a time, and corrects the length.
    fn sized(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let size = u32::from_be_bytes(self.take()?) as usize;
        let start = self.at;
        let bytes_after = self.bytes.len().checked_sub(start + size)?;
        while self.at + bytes_after < self.bytes.len() {
            item(self)?;
        }
        let size = u32::try_from(self.at - start).ok()?;
        self.bytes[start - 4..start].copy_from_slice(&size.to_be_bytes());
        Some(())
    }

    fn properties(&mut self) -> Option<()> {
        let [_class_and_body_size @ .., high, low] = self.take::<14>()?;
        let flags = u16::from_be_bytes([high, low]);
        let mut present =
            PROPERTIES.into_iter().enumerate().filter(|(index, _)| flags & 0x8000 >> index != 0);
        present.try_for_each(|(_, field)| self.field(field))
    }

    fn field(&mut self, field: Field) -> Option<()> {
        match field {
            Fixed(size) => self.at += size,
            Short => self.short_string()?,
            Table => self.table(1)?,
        }
        Some(())
    }

    fn table(&mut self, depth: usize) -> Option<()> {
        self.sized(|walk| walk.short_string().and_then(|()| walk.value(depth)))
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        let size = match self.take()? {
            [b'F' | b'A'] if depth >= MAX_FIELD_NESTING => {
                self.at -= 1;
                self.bytes[self.at] = b'x';
                return self.value(depth);
            }
            [b'F'] => return self.table(depth + 1),
            [b'A'] => return self.sized(|walk| walk.value(depth + 1)),
            [b'S' | b'x'] => u32::from_be_bytes(self.take()?) as usize,
            [b'V'] => 0,
            [b't' | b'b' | b'B'] => 1,
            [b's' | b'u' | b'U'] => 2,
            [b'I' | b'i' | b'f'] => 4,
            [b'D'] => 5,
            [b'l' | b'L' | b'd' | b'T'] => 8,
            _ => return None,
        };
        self.field(Fixed(size))
    }

    fn short_string(&mut self) -> Option<()> {
        let [size] = self.take()?;
        let span = self.at..self.at + usize::from(size);
        let text = self.bytes.get(span.clone())?;
        if text.contains(&0) || str::from_utf8(text).is_err() {
            let text = ShortString::truncated(String::from_iter(
                url::form_urlencoded::byte_serialize(text),
            ));
            self.bytes[self.at - 1] = text.len() as u8;
            self.bytes.splice(span, text.as_str().bytes());
        }
        self.at += usize::from(self.bytes[self.at - 1]);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use lapin::BasicProperties;
    use lapin::protocol::basic::parse_properties;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn short(text: &[u8]) -> Vec<u8> {
        [&[text.len() as u8], text].concat()
    }

    fn sized(bytes: &[u8]) -> Vec<u8> {
        [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
    }

    fn parsed_after_mending(id: &[u8], header: &[u8], depth: usize) -> BasicProperties {
        let nest = |value: Vec<u8>, _| [b"F", &*sized(&[short(header), value].concat())].concat();
        let table = (0..depth).fold(b"t\x01".to_vec(), nest);
        let payload = [&[0; 12], &[0x20, 0x80][..], &table[1..], &short(id)].concat();
        let mut bytes = [&[FRAME_HEADER, 0, 1], &*sized(&payload), b"\xce", b"next"].concat();

        let end = mend_frame(&mut bytes, 0).unwrap().unwrap();

        assert_eq!(&bytes[end..], b"next");
        assert_eq!(bytes[3..end - 1], sized(&bytes[FRAME_PREFIX..end - 1]));
        let (rest, properties) = parse_properties(&bytes[FRAME_PREFIX + 12..end - 1]).unwrap();
        assert!(rest.is_empty());
        properties
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_strings_and_any_depth_become_readable(
            id in vec(any::<u8>(), 0..=255),
            header in vec(any::<u8>(), 0..=255),
            depth in 1..100usize,
        ) {
            let properties = parsed_after_mending(&id, &header, depth);
            prop_assert!(!properties.message_id().as_ref().unwrap().as_str().contains('\0'));
        }

        #[test]
        fn text_is_left_alone(id in "\\PC{0,60}") {
            let properties = parsed_after_mending(id.as_bytes(), b"name", 3);
            prop_assert_eq!(properties.message_id(), &Some(id.into()));
        }

        #[test]
        fn a_malformed_frame_ends_within_the_buffer(payload in vec(any::<u8>(), 0..80)) {
            let mut bytes = [&[FRAME_HEADER, 0, 1], &*sized(&payload), b"\xce"].concat();
            let end = mend_frame(&mut bytes, 0).unwrap();
            prop_assert_eq!(end, Some(bytes.len()));
        }
    }

    #[test]
    fn binary_ids_stay_distinct() {
        let id = |bytes| parsed_after_mending(bytes, b"name", 1).message_id().clone().unwrap();
        assert_eq!(id(b"a\x80\0").as_str(), "a%80%00");
        assert_eq!(id(b"a\x81\0").as_str(), "a%81%00");
    }
}
