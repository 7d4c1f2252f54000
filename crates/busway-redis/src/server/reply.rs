//! What a server's answers mean to the core.

use std::fmt::Display;

use busway_core::transport::{BrokerError, BrokerErrorKind};
use redis::{FromRedisValue, ServerError, Value};

use super::address::Address;

/// The answer to one command.
pub(crate) type Reply = Result<Value, BrokerError>;

const FULL: &str = "(it is full: let workers drain it, or raise maxmemory)";

pub(crate) fn parse<T: FromRedisValue>(reply: Reply) -> Result<T, BrokerError> {
    // The parser's own error quotes the reply, which may hold a body.
    T::from_redis_value(reply?).map_err(|_| unexpected())
}

pub(crate) fn unexpected() -> BrokerError {
    BrokerError::unknown("Redis gave an answer of an unexpected shape; use Redis 7.0 or later")
}

pub(super) fn unreachable(address: &Address, cause: impl Display) -> BrokerError {
    BrokerError::unavailable(format_args!("cannot connect to Redis at {address}: {cause}"))
}

/// Whether the primary for this key is, or may soon be, another server.
pub(super) fn means_wrong_server(error: &ServerError) -> bool {
    matches!(error.code(), "READONLY" | "MASTERDOWN" | "MOVED" | "CLUSTERDOWN")
}

pub(super) fn turned_down(address: &Address, error: &ServerError) -> BrokerError {
    let (code, details) = (error.code(), error.details().unwrap_or_default());
    let text = format!("Redis at {address} answered {code} {details}");
    match code {
        "NOGROUP" => BrokerError::missing(text),
        "UNBLOCKED" if details.contains("no longer exists") => BrokerError::missing(text),
        "OOM" => BrokerError::unavailable(format_args!("{text} {FULL}")),
        "WRONGTYPE" => BrokerError::unavailable(format_args!(
            "{text} (something else uses one of Busway's keys: remove it, or change the prefix)"
        )),
        _ => BrokerError::unavailable(text),
    }
}

/// Whether a command was turned down because the server is at its `maxmemory`.
pub(crate) fn is_full(error: &BrokerError) -> bool {
    error.to_string().ends_with(FULL)
}

/// The cluster node to which a command should go instead.
pub(super) fn redirection(from: &Address, value: &Value) -> Option<Address> {
    let Value::ServerError(error) = value else { return None };
    let details = error.details().filter(|_| matches!(error.code(), "MOVED" | "ASK"))?;
    let (_slot, target) = details.split_once(' ')?;
    let (host, port) = target.rsplit_once(':')?;
    Some(from.peer(host, port.parse().ok()?))
}

pub(crate) fn is_missing(error: &BrokerError) -> bool {
    error.kind() == BrokerErrorKind::Missing
}
