//! JetStream's JSON API, and what its errors mean to the core.

use std::time::SystemTime;

use async_nats::StatusCode;
use busway_core::transport::{BrokerError, BrokerErrorKind};
use serde_json::Value;

use crate::connection::{Answer, Connection, Request};

/// The values of `err_code` that Busway tells apart.
pub(crate) mod code {
    pub(crate) const NO_CONSUMER: u64 = 10014;
    pub(crate) const NO_MESSAGE: u64 = 10037;
    pub(crate) const NO_SEQUENCE: u64 = 10043;
    pub(crate) const MESSAGE_TOO_LARGE: u64 = 10054;
    pub(crate) const DELETE_FAILED: u64 = 10057;
    pub(crate) const STREAM_EXISTS: u64 = 10058;
    pub(crate) const NO_STREAM: u64 = 10059;
    pub(crate) const WRONG_LAST_SEQUENCE: u64 = 10071;
    pub(crate) const NOT_CLUSTERED: u64 = 10074;
    pub(crate) const HEADERS_TOO_LARGE: u64 = 10097;
}

/// A failed request, with JetStream's code for the failure if it gave one.
pub(crate) struct ApiError {
    pub(crate) code: u64,
    pub(crate) error: BrokerError,
}

impl From<BrokerError> for ApiError {
    fn from(error: BrokerError) -> Self {
        Self { code: 0, error }
    }
}

impl From<ApiError> for BrokerError {
    fn from(failure: ApiError) -> Self {
        failure.error
    }
}

impl Connection {
    /// Calls an operation such as `STREAM.INFO` on a stream or a consumer.
    pub(crate) async fn call(
        &self,
        operation: &str,
        target: &str,
        body: Value,
    ) -> Result<Value, ApiError> {
        let answer = self.ask(request(operation, target, &body)).await?;
        if answer.status == Some(StatusCode::NO_RESPONDERS) {
            let advice = "JetStream does not answer: start nats-server with `--jetstream`, and \
                          enable it for this account";
            return Err(BrokerError::unavailable(advice).into());
        }
        read(Ok(answer), target)
    }
}

pub(crate) fn request(operation: &str, target: &str, body: &Value) -> Request {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    Request::new(format!("$JS.API.{operation}.{target}"), body)
}

/// Reads JetStream's answer to a request about `target`.
pub(crate) fn read(answer: Answer, target: &str) -> Result<Value, ApiError> {
    let answer = answer?;
    if answer.status == Some(StatusCode::NO_RESPONDERS) {
        let cause = format!("NATS has no stream for `{target}`, or that stream has no leader");
        return Err(BrokerError::missing(cause).into());
    }
    let value: Value = serde_json::from_slice(&answer.payload).map_err(|error| {
        BrokerError::unknown(format_args!("cannot read NATS's answer about `{target}`: {error}"))
    })?;
    let Some(error) = value.get("error") else { return Ok(value) };
    let code = number(&error["err_code"]);
    let kind = match code {
        code::NO_STREAM | code::NO_CONSUMER => BrokerErrorKind::Missing,
        code::MESSAGE_TOO_LARGE | code::HEADERS_TOO_LARGE => BrokerErrorKind::Refused,
        _ => BrokerErrorKind::Unavailable,
    };
    let cause = error["description"].as_str().unwrap_or("no cause was given");
    Err(ApiError { code, error: BrokerError::new(kind, format_args!("NATS, `{target}`: {cause}")) })
}

/// Turns the failure that has this code into `None`.
pub(crate) fn unless<T>(code: u64, result: Result<T, ApiError>) -> Result<Option<T>, BrokerError> {
    match result {
        Err(failure) if failure.code == code => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// JetStream leaves out many numbers that are zero, and writes -1 for "no limit".
pub(crate) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(crate) fn time(value: &Value) -> Option<SystemTime> {
    value.as_str()?.parse::<jiff::Timestamp>().ok()?.try_into().ok()
}
