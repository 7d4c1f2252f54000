//! A grouped list. Each group is called a line here: its first message is a row of `busway.heads`,
//! and the rest are rows of `busway.behind`.

use busway_core::store::{BrokerError, Connection, GroupedEntry};
use sqlx::postgres::PgBindIterExt;

use crate::database::{Database, TextHeaders, statements};

pub(super) async fn append(
    database: &Database,
    list: &str,
    entries: &[GroupedEntry],
    mut transaction: Option<&mut Connection>,
) -> Result<(), BrokerError> {
    // A transaction may stay open, so it adds to `busway.arrivals` and does not lock the list.
    let sql = match transaction {
        Some(_) => "SELECT busway.arrive($1, $2, $3, $4) WHERE busway.database_id() = $5",
        None => "SELECT busway.append($1, $2, $3, $4) WHERE $5 IS NULL",
    };
    for part in statements(entries, |entry| entry.envelope.size()) {
        let query = || {
            sqlx::query(sql)
                .bind(list)
                .bind(part.iter().map(|entry| entry.group.as_str()).bind_iter())
                .bind(part.iter().map(|entry| &*entry.envelope.body).bind_iter())
                .bind(part.iter().map(|entry| TextHeaders(&entry.envelope.headers)).bind_iter())
        };
        database.join::<()>(transaction.as_deref_mut(), "put messages in line", query).await?;
    }
    Ok(())
}
