//! What lapin's errors mean to the core.

use std::fmt::Display;

use busway_core::transport::{BrokerError, BrokerErrorKind};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::{MAX_SHORT_STRING_LENGTH, ShortString, is_sendable_short_string};

pub(crate) trait Explain<T> {
    /// Words a failure as "could not `action`", with its cause.
    fn could_not(self, action: impl Display) -> Result<T, BrokerError>;
}

impl<T> Explain<T> for lapin::Result<T> {
    fn could_not(self, action: impl Display) -> Result<T, BrokerError> {
        self.map_err(|error| explain(&error, action))
    }
}

pub(crate) fn explain(error: &lapin::Error, action: impl Display) -> BrokerError {
    let kind = match error.kind() {
        lapin::ErrorKind::ProtocolError(error) => match error.kind() {
            AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND) => BrokerErrorKind::Missing,
            _ => BrokerErrorKind::Unavailable,
        },
        _ => BrokerErrorKind::Unavailable,
    };
    BrokerError::new(kind, format_args!("could not {action} on RabbitMQ: {}", cause(error)))
}

/// Whether the broker refused because the user lacks a permission on a queue or an exchange.
pub(crate) fn is_forbidden(error: &BrokerError) -> bool {
    let text = error.to_string();
    text.contains("ACCESS_REFUSED") && text.contains("access to ")
}

/// The error for a consumer that the broker cancelled because its queue was deleted.
pub(crate) fn deleted(action: impl Display) -> BrokerError {
    BrokerError::missing(format_args!("could not {action} on RabbitMQ: the queue was deleted"))
}

/// The broker's own words, where it gave any.
pub(crate) fn cause(error: &lapin::Error) -> String {
    match error.kind() {
        lapin::ErrorKind::ProtocolError(error) => error.get_message().to_string(),
        lapin::ErrorKind::IOError(error) => error.to_string(),
        _ => error.to_string(),
    }
}

/// Checks outside text for a place where AMQP allows only a short string.
pub(crate) fn short(what: &str, text: &str) -> Result<ShortString, BrokerError> {
    if is_sendable_short_string(text) {
        return Ok(text.into());
    }
    Err(BrokerError::refused(format_args!(
        "the {what} starting {:?} cannot be sent to RabbitMQ, which allows \
         {MAX_SHORT_STRING_LENGTH} bytes and no NUL: choose another",
        &text[..text.floor_char_boundary(40)],
    )))
}
