use busway_core::transport::{BrokerError, BrokerErrorKind, Setup};
use sqlx::AssertSqlSafe;

use super::{Database, Lane};

/// The tables that the migrations make, as an SQL array. The schema may hold an application's
/// tables too, since it is the default one for a role named `busway`.
pub(super) const TABLES: &str = "{arrivals,behind,eras,heads,identity,marks,migrations,parked,\
                                 queues,records,replies,subscriptions,waiting}";

/// One step of the `busway` schema. A step that has been released never changes.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    /// The name under which `busway.migrations` records it.
    pub name: &'static str,
    /// Its statements.
    pub sql: &'static str,
}

impl Migration {
    /// The functions that the store and the transport both need.
    pub const SHARED: Self =
        Self { name: "shared_1", sql: include_str!("../../migrations/shared_1.sql") };
}

/// Every schema begins with this, and ends by applying it to the tables of all its steps.
const VACUUM: Migration =
    Migration { name: "vacuum_1", sql: include_str!("../../migrations/vacuum_1.sql") };

/// The migrations that one part of Busway needs, in order.
#[derive(Clone, Copy, Debug)]
pub struct Schema(pub &'static [Migration]);

impl Schema {
    /// One statement that takes a lock and applies the migrations that are missing.
    pub fn sql(self) -> String {
        let step = |Migration { name, sql }: &Migration| {
            format!(
                "IF NOT EXISTS (SELECT FROM busway.migrations WHERE name = '{name}') THEN\n\n\
                 {sql}\n\
                 INSERT INTO busway.migrations (name) VALUES ('{name}');\n\
                 END IF;\n\n"
            )
        };
        let steps: String = self.steps().map(step).collect();
        let start = include_str!("migrations.sql");
        format!("DO $migrate$ BEGIN\n\n{start}\n{steps}PERFORM {};\nEND $migrate$;\n", tuning())
    }

    /// Applies, or looks for, the migrations. If nothing is missing it only reads.
    pub async fn prepare(self, database: &Database, setup: Setup) -> Result<(), BrokerError> {
        let query = sqlx::query("SELECT name FROM busway.migrations");
        let applied: Vec<(String,)> =
            match database.rows(Lane::Admin, "read busway.migrations", query).await {
                Err(error) if error.kind() == BrokerErrorKind::Missing => Vec::new(),
                applied => applied?,
            };
        let missing = self.steps().find(|step| applied.iter().all(|(name,)| name != step.name));
        match (missing, setup) {
            (None, Setup::Verify) => Ok(()),
            // Tune again, since a table that was locked during its migration was skipped.
            (None, Setup::Create) => {
                let query = sqlx::query(AssertSqlSafe(format!("SELECT {}", tuning())));
                database.run(Lane::Admin, "set up vacuum", query).await.map(drop)
            }
            (Some(_), Setup::Create) => {
                let query = sqlx::query(AssertSqlSafe(self.sql()));
                database.run(Lane::Admin, "migrate the schema busway", query).await.map(drop)
            }
            (Some(step), Setup::Verify) => Err(BrokerError::missing(format_args!(
                "the schema busway at {} lacks the migration {}; run the SQL that `schema_sql()` \
                 gives, or start once without `verify_only`",
                database.address(),
                step.name,
            ))),
        }
    }

    fn steps(self) -> impl Iterator<Item = &'static Migration> {
        std::iter::once(&VACUUM).chain(self.0)
    }
}

fn tuning() -> String {
    format!("busway.tune_vacuum(to_regclass('busway.' || unnest('{TABLES}'::text[])))")
}
