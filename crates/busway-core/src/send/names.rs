//! The rules for names and keys, which are the same on every transport.

use crate::envelope::header;

const MAX_ENDPOINT_BYTES: usize = 32;
const MAX_KEY_BYTES: usize = 255;

pub(crate) fn check_endpoint(name: &str) -> Result<(), String> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    if name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.len() <= MAX_ENDPOINT_BYTES
        && name.bytes().all(allowed)
    {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot name an endpoint: use up to {MAX_ENDPOINT_BYTES} lower-case letters, \
         digits, `_` and `-`, starting with a letter"
    ))
}

pub(crate) fn check_key(what: &str, key: &str) -> Result<(), String> {
    if key.is_empty() {
        Err(format!("the {what} is empty"))
    } else if key.len() > MAX_KEY_BYTES {
        Err(format!("the {what} is {} bytes, and the limit is {MAX_KEY_BYTES}", key.len()))
    } else if key.contains('\0') {
        Err(format!("the {what} holds a NUL character"))
    } else {
        Ok(())
    }
}

pub(super) fn check_header(name: &str, value: &str) -> Result<(), String> {
    check_key("name of a header", name)?;
    match name {
        // Redis keeps the body in a field beside the headers.
        _ if matches!(name, header::TYPE | "body") || name.starts_with(header::PREFIX) => {
            Err(format!("the header name {name:?} is Busway's own; choose another"))
        }
        header::ID => check_key("id", value),
        header::IDEMPOTENCY_KEY => check_key("idempotency key", value),
        header::PARTITION_KEY => check_key("partition key", value),
        _ if value.contains('\0') => Err(format!("the header {name:?} holds a NUL character")),
        _ => Ok(()),
    }
}
