use busway_core::transport::BrokerErrorKind;
use sqlx::Error;
use sqlx::postgres::{PgDatabaseError, PgSeverity};

/// What a statement's failure says about the request.
pub(super) fn kind(error: &Error) -> BrokerErrorKind {
    match (error, answer(error).map(PgDatabaseError::code)) {
        (Error::Encode(_), _) => BrokerErrorKind::Refused,
        (_, None) => BrokerErrorKind::Unknown,
        // No such table, function or schema.
        (_, Some("42P01" | "42883" | "3F000")) => BrokerErrorKind::Missing,
        // Bad data, or data past one of the server's limits.
        (_, Some(code)) if code.starts_with("22") || code.starts_with("54") => {
            BrokerErrorKind::Refused
        }
        _ => BrokerErrorKind::Unavailable,
    }
}

/// Whether the connection failed rather than the statement.
pub(super) fn lost_connection(error: &Error) -> bool {
    kind(error) == BrokerErrorKind::Unknown
}

/// The cause alone: the server's details may quote a message's body.
pub(super) fn text(error: &Error) -> String {
    match error.as_database_error() {
        Some(error) => error.message().to_owned(),
        None => error.to_string(),
    }
}

/// The server's word that it rolled back. A session that is ended may have committed first.
fn answer(error: &Error) -> Option<&PgDatabaseError> {
    let error = error.as_database_error()?.try_downcast_ref::<PgDatabaseError>()?;
    (error.severity() == PgSeverity::Error && !error.code().starts_with("08")).then_some(error)
}
