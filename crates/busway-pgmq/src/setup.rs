//! Creates, or looks for, pgmq itself, our schema and the queues.

use busway_core::transport::{BrokerError, Finding, QueueSpec, Setup};
use busway_postgres::database::{Database, Lane, Migration, Schema};
use busway_postgres::sqlx;
use pgmq::PgmqError;

use crate::names;

pub(crate) const SCHEMA: Schema = Schema(&[
    Migration::SHARED,
    Migration { name: "pgmq_1", sql: include_str!("../migrations/pgmq_1.sql") },
    Migration { name: "declare_1", sql: include_str!("../migrations/declare_1.sql") },
]);

pub(crate) async fn prepare(database: &Database, setup: Setup) -> Result<(), BrokerError> {
    let address = database.address();
    match find_pgmq(database).await? {
        (true, true) => {}
        (true, false) => {
            return Err(BrokerError::unavailable(format_args!(
                "pgmq at {address} is older than 1.5 and has no headers; upgrade it"
            )));
        }
        (false, _) if setup == Setup::Create => Box::pin(install_pgmq(database)).await?,
        (false, _) => {
            return Err(BrokerError::missing(format_args!(
                "pgmq is not installed at {address}; install it, or start once without `verify_only`"
            )));
        }
    }
    SCHEMA.prepare(database, setup).await?;
    if setup == Setup::Create {
        let query = sqlx::query(include_str!("mend.sql")).bind(address);
        database.run(Lane::Admin, "prepare the queues", query).await?;
        let query = sqlx::query("SELECT busway.tend_queues()");
        database.run(Lane::Admin, "prepare the queues", query).await?;
    }
    Ok(())
}

/// The installer takes a lock, and does nothing if another process was first.
async fn install_pgmq(database: &Database) -> Result<(), BrokerError> {
    let query = sqlx::query(include_str!("install_extension.sql"));
    // Ignore a failure: this role may not create extensions, and plain SQL is tried next.
    let _ = database.run(Lane::Admin, "install pgmq", query).await;
    if find_pgmq(database).await?.0 {
        return Ok(());
    }
    let pool = database.pool_of_one().await?;
    let installed = pgmq::install::install_sql_from_embedded(&pool).await;
    pool.close().await;
    // Under a stricter default isolation, the second of two installers fails, which is harmless.
    if installed.is_err() && find_pgmq(database).await?.0 {
        return Ok(());
    }
    installed.map_err(|error| match error {
        PgmqError::DatabaseError(cause) => database.error("install pgmq", &cause),
        cause => BrokerError::unavailable(format_args!(
            "cannot install pgmq at {}: {cause}",
            database.address()
        )),
    })
}

/// Whether pgmq is there, and whether its messages have headers.
async fn find_pgmq(database: &Database) -> Result<(bool, bool), BrokerError> {
    database.row(Lane::Admin, "look for pgmq", sqlx::query(include_str!("find_pgmq.sql"))).await
}

/// The server's findings, and how pgmq is installed.
pub(crate) async fn diagnose(database: &Database) -> Result<Vec<Finding>, BrokerError> {
    let query = sqlx::query(include_str!("describe_pgmq.sql"));
    let pgmq: Vec<(Option<String>, bool)> =
        database.rows(Lane::Admin, "look for pgmq", query).await?;
    let facts = pgmq.into_iter().filter_map(|pgmq| match pgmq {
        (Some(version), _) => Some(format!("pgmq {version}, as an extension")),
        (None, true) => Some(
            "pgmq is installed as plain SQL, so `CREATE EXTENSION pgmq` fails here; leave that \
             out, since the same functions are there"
                .to_owned(),
        ),
        (None, false) => None,
    });
    Ok(database.diagnose().await?.into_iter().chain(facts.map(Finding::Fact)).collect())
}

pub(crate) async fn declare(
    database: &Database,
    spec: &QueueSpec,
    setup: Setup,
) -> Result<(), BrokerError> {
    create_or_verify(database, spec, setup).await?;
    database.check_queue_table(&format!("q_{}", names::queue_of(&spec.name))).await
}

async fn create_or_verify(
    database: &Database,
    spec: &QueueSpec,
    setup: Setup,
) -> Result<(), BrokerError> {
    let sql = match setup {
        Setup::Create => "SELECT busway.declare_queue($1, $2, $3)",
        Setup::Verify => "SELECT busway.queue_lacks($1, $2, $3)",
    };
    let query = sqlx::query(sql)
        .bind(names::queue_of(&spec.name))
        .bind(&spec.subscribe)
        .bind(&spec.unsubscribe);
    let task = format!("declare the queue `{}`", spec.name);
    if setup == Setup::Create {
        return database.run(Lane::Admin, task, query).await.map(drop);
    }

    let lacks: Vec<(String,)> = database.rows(Lane::Admin, task, query).await?;
    let lacks: Vec<_> = lacks.into_iter().map(|(lack,)| lack).collect();
    if lacks.is_empty() {
        return Ok(());
    }
    Err(BrokerError::missing(format_args!(
        "at {}, {}; call busway.declare_queue there, or start once without `verify_only`",
        database.address(),
        lacks.join(", and "),
    )))
}
