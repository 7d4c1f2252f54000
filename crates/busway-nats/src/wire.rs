//! Turns envelopes into NATS messages and back.
//!
//! A header that NATS would change or act on travels in [`ESCAPED`], and all others as themselves.

use async_nats::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use busway_core::envelope::{Envelope, Headers};
use busway_core::transport::BrokerError;

use crate::connection::Request;

/// Pairs of `name:value` in Base64, with commas between them.
const ESCAPED: &str = "Busway-Nats-Escaped";
/// When a delayed message falls due: nanoseconds since 1970, or since it was stored after a `+`.
pub(crate) const DUE: &str = "Busway-Nats-Due";
/// How often a released message had been redelivered, since its copy is new to the server.
pub(crate) const REDELIVERIES: &str = "Busway-Nats-Redeliveries";

/// JetStream's limit on all the headers of a message.
const MAX_HEADER_BLOCK: usize = u16::MAX as usize;
/// Room for the headers that a retry or a dead letter adds.
const STAMP_ROOM: usize = 8 << 10;

/// Clients trim values, and a line break would end one. Some servers act on a name such as
/// `Nats-Msg-Id` wherever it stands in the headers, even inside a value.
fn is_plain(name: &str, value: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':')
        && !value.is_empty()
        && value.trim().len() == value.len()
        && !value.bytes().any(|byte| byte == b'\r' || byte == b'\n')
        && !name.contains("Nats-")
        && !value.contains("Nats-")
}

/// Refuses an envelope that the server could not take, or whose dead letter it could not.
pub(crate) fn check(envelope: &Envelope, max_payload: usize) -> Result<(), BrokerError> {
    let escaped = |bytes: usize| bytes.div_ceil(3) * 4 + 6;
    let fits = |block| block <= MAX_HEADER_BLOCK && block + envelope.body.len() <= max_payload;
    // Nearly every message would fit with all its headers escaped, which is quicker to tell.
    if fits(STAMP_ROOM + escaped(envelope.headers.size()) + envelope.headers.len() * 10) {
        return Ok(());
    }
    let sizes = envelope.headers.iter().map(|(name, value)| match name.len() + value.len() {
        bytes if is_plain(name, value) => bytes + 4,
        bytes => escaped(bytes),
    });
    match STAMP_ROOM + sizes.sum::<usize>() {
        block if fits(block) => Ok(()),
        block if block > MAX_HEADER_BLOCK => Err(BrokerError::refused(format_args!(
            "the headers need {block} bytes with room for a retry's, and JetStream allows \
             {MAX_HEADER_BLOCK}: send fewer"
        ))),
        block => Err(BrokerError::refused(format_args!(
            "the message needs {} bytes with room for a retry's headers, and the NATS server's \
             `max_payload` is {max_payload}: raise that setting, or send less",
            block + envelope.body.len()
        ))),
    }
}

pub(crate) fn encode(subject: String, envelope: &Envelope) -> Request {
    let (mut headers, mut escaped) = (HeaderMap::new(), Vec::new());
    for (name, value) in envelope.headers.iter() {
        if is_plain(name, value) {
            headers.append(name, value);
        } else {
            escaped.push([name, value].map(|text| BASE64_STANDARD.encode(text)).join(":"));
        }
    }
    if !escaped.is_empty() {
        headers.insert(ESCAPED, escaped.join(","));
    }
    Request { subject, headers, body: envelope.body.clone() }
}

pub(crate) fn with_redeliveries(mut copy: Request, count: u32) -> Request {
    if count > 0 {
        copy.headers.insert(REDELIVERIES, count.to_string());
    }
    copy
}

pub(crate) fn decode(map: Option<&HeaderMap>) -> Headers {
    let mut headers = Headers::new();
    for (name, values) in map.into_iter().flat_map(HeaderMap::iter) {
        match &values[..] {
            [value] => add(&mut headers, name.as_ref(), value.as_str()),
            // A foreign sender may repeat a name, which means a list, as it does in HTTP.
            _ => {
                let values = Vec::from_iter(values.iter().map(|value| value.as_str()));
                add(&mut headers, name.as_ref(), &values.join(", "));
            }
        }
    }
    headers
}

/// Decodes headers that are still in their wire format.
pub(crate) fn decode_block(block: &str) -> Headers {
    let mut headers = Headers::new();
    for (name, value) in block.lines().skip(1).filter_map(|line| line.split_once(':')) {
        add(&mut headers, name, value.trim());
    }
    headers
}

fn add(headers: &mut Headers, name: &str, value: &str) {
    let unescape = |text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
    match name {
        DUE | REDELIVERIES => {}
        ESCAPED => {
            for (name, value) in value.split(',').filter_map(|pair| pair.split_once(':')) {
                if let (Some(name), Some(value)) = (unescape(name), unescape(value)) {
                    headers.set(&name, value);
                }
            }
        }
        _ => headers.push(name, value),
    }
}
