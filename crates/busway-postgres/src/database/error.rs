use busway_core::transport::BrokerErrorKind;
use sqlx::Error;
use sqlx::postgres::{PgDatabaseError, PgSeverity};

const FAILED_EARLIER: &str = "25P02";
const NO_TRANSACTION: &str = "25P01";
const NOT_ALLOWED: &str = "42501";

/// What a statement's failure says about the request.
pub(super) fn kind(error: &Error) -> BrokerErrorKind {
    match (error, code(error)) {
        (Error::Encode(_), _) => BrokerErrorKind::Refused,
        (_, None) => BrokerErrorKind::Unknown,
        // No such table, function or schema.
        (_, Some("42P01" | "42883" | "3F000")) => BrokerErrorKind::Missing,
        (_, Some(FAILED_EARLIER)) => BrokerErrorKind::Refused,
        // Bad data, or data past one of the server's limits.
        (_, Some(code)) if code.starts_with("22") || code.starts_with("54") => {
            BrokerErrorKind::Refused
        }
        _ => BrokerErrorKind::Unavailable,
    }
}

/// What a commit's failure says. A commit runs the application's deferred constraints and triggers,
/// which may raise anything, so it counts as refused unless the cause is transient.
pub(crate) fn kind_of_commit(error: &Error) -> BrokerErrorKind {
    // A conflict, no resources, a lock, an operator, or a fault of the server's.
    const PASSING: [&str; 6] = ["40", "53", "55P03", "57", "58", "XX"];
    match code(error) {
        None => BrokerErrorKind::Unknown,
        Some(code) if PASSING.iter().any(|class| code.starts_with(class)) => {
            BrokerErrorKind::Unavailable
        }
        Some(_) => BrokerErrorKind::Refused,
    }
}

/// Whether the statement named a schema or a function that is not there.
pub(super) fn lacks_our_functions(error: &Error) -> bool {
    matches!(code(error), Some("3F000" | "42883"))
}

/// Whether the connection failed rather than the statement.
pub(super) fn lost_connection(error: &Error) -> bool {
    kind(error) == BrokerErrorKind::Unknown
}

/// Whether the connection is as good as it was. After another error it may be to a server that
/// has become a standby, or hold a statement that no longer fits its table.
pub(super) fn spares_connection(error: &Error) -> bool {
    // Bad data, a constraint, a conflict, a limit or a lock.
    const HARMLESS: [&str; 5] = ["22", "23", "40", "54", "55P03"];
    code(error).is_some_and(|code| HARMLESS.iter().any(|class| code.starts_with(class)))
}

/// Whether the server, the database or the role has no connection left.
pub(super) fn is_server_full(error: &Error) -> bool {
    error.as_database_error().is_some_and(|error| error.code().as_deref() == Some("53300"))
}

/// What to do about a failure of one of Busway's own statements, to follow its [`text`].
pub(super) fn advice(error: &Error) -> &'static str {
    match code(error) {
        Some(NOT_ALLOWED) if text(error).contains("row-level") => {
            "; turn row-level security off on that table, or give this role a policy for all rows"
        }
        Some(NOT_ALLOWED) => {
            "; have the owner run the set-up and the grants under \"Roles\" on the PostgreSQL page \
             of Busway's book"
        }
        _ => "",
    }
}

/// The cause alone: the server's details may quote a message's body.
pub(crate) fn text(error: &Error) -> String {
    match (code(error), error.as_database_error()) {
        (Some(FAILED_EARLIER), _) => "an earlier statement of the transaction failed; return its \
                                      error, or run it in a savepoint with `tx.begin()`"
            .to_owned(),
        (Some(NO_TRANSACTION), _) => {
            "the handler ended the transaction; leave that to Busway".to_owned()
        }
        (_, Some(error)) => error.message().to_owned(),
        (_, None) => error.to_string(),
    }
}

fn code(error: &Error) -> Option<&str> {
    answer(error).map(PgDatabaseError::code)
}

/// The error, if it proves a rollback. A session that was terminated may have committed first.
fn answer(error: &Error) -> Option<&PgDatabaseError> {
    let error = error.as_database_error()?.try_downcast_ref::<PgDatabaseError>()?;
    (error.severity() == PgSeverity::Error && !error.code().starts_with("08")).then_some(error)
}
