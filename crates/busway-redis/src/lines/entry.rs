//! A message in a line (one group of a grouped list). The entry's body is the whole envelope.

use std::time::Duration;

use busway_core::envelope::Envelope;

use crate::queue::entry::{Field, Fields, fields_of, pack};
use crate::queue::millis;

const LINE: &str = "line";

/// Stands for the line of an entry that someone else wrote. No key holds a NUL.
const NO_LINE: &str = "\0";

/// The payload of a message that waits for `delay` once it is the first of its line.
pub(super) fn wrap(key: &str, envelope: &Envelope, delay: Duration) -> Vec<u8> {
    let message = pack(fields_of(envelope));
    let fields: [Field<'_>; 2] = [(LINE.as_bytes(), key.as_bytes()), (b"body", &message)];
    let due = (!delay.is_zero()).then(|| format!("+{}", millis(delay)));
    pack(fields.into_iter().chain(due.as_ref().map(|due| (&b"due"[..], due.as_bytes()))))
}

/// Turns an entry into the message that it carries, and returns its line's key.
pub(super) fn unwrap(entry: &mut Envelope) -> String {
    let key = entry.headers.get(LINE).unwrap_or(NO_LINE).to_owned();
    if let Some(message) = Fields::unpack(&entry.body) {
        *entry = message.to_envelope();
    }
    key
}
