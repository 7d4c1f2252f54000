//! Tables that somebody has set up in a way that hides, loses or piles up messages.

use busway_core::transport::{BrokerError, Finding};

use super::migrations::TABLES;
use super::{Database, Lane};

const NAMED_AT_MOST: usize = 4;

impl Database {
    /// A risk for each flaw of the schema `busway` and of the endpoints' queues.
    pub(super) async fn table_risks(&self) -> Result<Vec<Finding>, BrokerError> {
        let flaws = self.flaws(None).await?;
        Ok(flaws.into_iter().map(|(_, text)| Finding::Risk(text)).collect())
    }

    /// Fails if this role can make no use of a table of pgmq's, and logs its lesser flaws.
    pub async fn check_queue_table(&self, table: &str) -> Result<(), BrokerError> {
        for (flaw, text) in self.flaws(Some(table)).await? {
            match &*flaw {
                "hidden" | "barred" => return Err(BrokerError::unavailable(text)),
                _ => tracing::warn!("{text}"),
            }
        }
        Ok(())
    }

    /// Each flaw's name, and a text that names the tables, the cause and the fix.
    async fn flaws(&self, table: Option<&str>) -> Result<Vec<(String, String)>, BrokerError> {
        let query = sqlx::query(include_str!("flaws.sql")).bind(table).bind(TABLES);
        let flaws: Vec<(String, Vec<String>)> =
            self.rows(Lane::Admin, "examine the tables", query).await?;
        let explain = |(flaw, tables): (String, Vec<String>)| {
            let text = format!("at {}, {}", self.address(), describe(&flaw, &list(tables)));
            (flaw, text)
        };
        Ok(flaws.into_iter().map(explain).collect())
    }
}

fn describe(flaw: &str, tables: &str) -> String {
    const OPEN_ROWS: &str = "have the owner run `ALTER TABLE .. DISABLE ROW LEVEL SECURITY`, or \
                             `CREATE POLICY busway ON .. TO ROLE USING (true)` for this role";
    const GRANT: &str = "have the owner grant it SELECT, INSERT, UPDATE and DELETE";
    match flaw {
        "hidden" => format!("row-level security hides every row of {tables}; {OPEN_ROWS}"),
        "filtered" => format!("row-level security can hide rows of {tables}; {OPEN_ROWS}"),
        "barred" => format!("this role has no rights on {tables}; {GRANT}"),
        "limited" => format!("this role lacks rights that a worker needs on {tables}; {GRANT}"),
        "unlogged" => format!(
            "a crash of the server empties the unlogged {tables}; run `ALTER TABLE .. SET LOGGED`"
        ),
        "undumped" => format!(
            "pg_dump leaves out {tables} as part of an extension; have the extension's owner run \
             `SELECT busway.tend_queues()`, or update pgmq to 1.6 or later"
        ),
        "unvacuumed" => {
            format!("autovacuum is off for {tables}, which can fill the disk; turn it on")
        }
        _ => format!(
            "vacuum is not set up to keep pace with {tables}; have the owner run \
             `SELECT busway.tune_vacuum('TABLE')`"
        ),
    }
}

fn list(mut tables: Vec<String>) -> String {
    let unnamed = tables.split_off(tables.len().min(NAMED_AT_MOST)).len();
    let more = if unnamed > 0 { format!(" and {unnamed} more") } else { String::new() };
    tables.join(", ") + &more
}
