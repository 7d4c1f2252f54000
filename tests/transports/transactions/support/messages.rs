use busway::sqlx::PgConnection;

use super::prelude::*;

pub(crate) const INBOX: &str = "inbox";

/// What a scenario's own handler takes.
#[derive(Serialize, Deserialize, Command)]
#[message(name = "transactions.job", to = "inbox")]
pub(crate) struct Job(pub(crate) i32);

/// A command whose arrival the rig records.
#[derive(Serialize, Deserialize, Command)]
#[message(name = "transactions.note", to = "inbox")]
pub(crate) struct Note(pub(crate) i32);

/// An event whose arrival the rig records.
#[derive(Serialize, Deserialize, Event)]
#[message(name = "transactions.news")]
pub(crate) struct News(pub(crate) i32);

/// Adds a row to `effects`, which takes a number any number of times, and no negative one.
pub(crate) async fn write(connection: &mut PgConnection, number: i32) -> sqlx::Result<()> {
    // A named statement would not survive PgBouncer.
    let insert = sqlx::query("INSERT INTO effects VALUES ($1)").persistent(false);
    insert.bind(number).execute(connection).await.map(drop)
}

pub(crate) async fn write_and_tell(job: Job, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    write(&mut tx, job.0).await?;
    Ok(ctx.publish(News(job.0)).await?)
}

pub(crate) fn numbers(range: std::ops::Range<i32>) -> Vec<i32> {
    range.collect()
}
