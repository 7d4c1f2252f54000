//! A grouped list. Each group is called a line here: its first message is a row of `busway.heads`,
//! and the rest are rows of `busway.behind`.

use busway_core::store::{
    Answer, BrokerError, Connection, GroupChange, GroupedEntry, Peek, Scheduled,
};
use sqlx::postgres::PgBindIterExt;

use super::waiting;
use crate::database::{Database, Lane, TextHeaders, limit, statements};
use crate::queue::row;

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

pub(super) async fn change(
    database: &Database,
    list: &str,
    changes: &[GroupChange],
) -> Result<Vec<Answer>, BrokerError> {
    let (mut advances, mut others) = (Vec::new(), Vec::new());
    for (place, change) in changes.iter().enumerate() {
        match change {
            GroupChange::Advance { first, more, .. } => advances.push((first, *more, place)),
            _ => others.push((matches!(change, GroupChange::Clear(_)), place)),
        }
    }
    // A renewal locks rows in this order too, so that the two cannot deadlock.
    advances.sort_unstable();
    let query = sqlx::query(include_str!("change_lines.sql"))
        .bind(list)
        .bind(advances.iter().map(|it| changes[it.2].group()).bind_iter())
        .bind(advances.iter().map(|it| row::msg_id(it.0)).bind_iter())
        .bind(advances.iter().map(|it| row::enqueued_at(it.0)).bind_iter())
        .bind(advances.iter().map(|it| limit(it.1.min(1 << 20))).bind_iter())
        .bind(others.iter().map(|it| changes[it.1].group()).bind_iter())
        .bind(others.iter().map(|it| it.0).bind_iter());
    let (advanced, made): (Vec<i64>, Vec<bool>) =
        database.row(Lane::Leases, "change lines", query).await?;

    let mut answers = vec![Answer::Absent; changes.len()];
    advanced.into_iter().for_each(|nth| answers[advances[nth as usize - 1].2] = Answer::Made);
    others.into_iter().zip(made).for_each(|((_, place), made)| answers[place] = made.into());
    Ok(answers)
}

pub(super) async fn peek(
    database: &Database,
    list: &str,
    which: Peek<'_>,
) -> Result<Vec<Scheduled>, BrokerError> {
    let query = |sql| sqlx::query(sql).bind(list).bind(which.key).bind(limit(which.max));
    if !which.counts_groups {
        return waiting::read(database, Lane::Admin, query(include_str!("peek_line.sql"))).await;
    }
    let longest = query(include_str!("longest_lines.sql"));
    let lines: Vec<(String, i64)> = database.rows(Lane::Admin, "count lines", longest).await?;
    Ok(lines.into_iter().map(|(line, count)| Scheduled::group(line, count as u64)).collect())
}
