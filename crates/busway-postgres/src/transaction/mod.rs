//! A handler's transaction, from its mark to its commit.

mod abandon;
mod lender;
pub(crate) mod sagas;
mod source;

use std::sync::Arc;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::store::{Connection, MarkState, SagaId, SagaRecord, Transaction};
use busway_core::transport::BrokerError;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgConnection, Row};
use uuid::Uuid;

use crate::database::{Database, Query, error, interval};
use abandon::{Backend, abandon};
pub(crate) use lender::Lender;
use lender::Loan;

/// Where a statement has failed, COMMIT rolls back and reports no error, but SAVEPOINT does.
/// The BEGIN is for the connection's next attempt.
const COMMIT: &str = "SAVEPOINT intact; SHOW busway.wakes; COMMIT; BEGIN";

pub(crate) struct HandlerTransaction {
    database: Database,
    /// It is there until the transaction has committed or is dropped.
    loan: Option<Loan>,
    backend: Option<Backend>,
}

impl HandlerTransaction {
    pub(crate) async fn begin(
        database: &Database,
        lender: &Arc<Lender>,
    ) -> Result<Self, BrokerError> {
        let failed = |cause| database.error("begin a transaction", &cause);
        let loan = lender.lend().await?;
        let mut transaction = Self { database: database.clone(), loan: Some(loan), backend: None };
        open(&mut transaction.loan).begin().await.map_err(failed)?;
        Ok(transaction)
    }

    pub(crate) async fn mark(
        &mut self,
        keys: &[Uuid],
        retention: Duration,
    ) -> Result<Vec<MarkState>, BrokerError> {
        // Rows are locked in the order of their keys, so that two batches cannot deadlock.
        let mut sorted = keys.to_vec();
        sorted.sort_unstable();
        let query = sqlx::query(include_str!("mark.sql")).bind(&sorted).bind(interval(retention));
        let (mut marked, pid, transaction): (Vec<Uuid>, _, _) =
            self.row("write marks", query).await?;
        self.backend = Some(Backend { pid, transaction });

        let mut done = Vec::new();
        if marked.len() < keys.len() {
            let sql =
                "SELECT ARRAY(SELECT key FROM busway.marks WHERE key = ANY ($1) AND owner IS NULL)";
            (done,) = self.row("read marks", sqlx::query(sql).bind(&sorted)).await?;
        }
        marked.sort_unstable();
        done.sort_unstable();
        let state = |key| match (marked.binary_search(key), done.binary_search(key)) {
            (Ok(_), _) => MarkState::Claimed,
            (_, Ok(_)) => MarkState::Done,
            _ => MarkState::Busy,
        };
        Ok(keys.iter().map(state).collect())
    }

    async fn row<T: for<'r> FromRow<'r, PgRow>>(
        &mut self,
        task: &str,
        query: Query,
    ) -> Result<T, BrokerError> {
        let row = self.database.run_on(open(&mut self.loan).connection(), query).await;
        row.and_then(|row| T::from_row(&row.ok_or(sqlx::Error::RowNotFound)?))
            .map_err(|cause| self.database.error(task, &cause))
    }
}

#[async_trait]
impl Transaction for HandlerTransaction {
    fn connection(&mut self) -> &mut Connection {
        open(&mut self.loan).connection()
    }

    async fn lock_saga(&mut self, saga: &SagaId) -> Result<SagaRecord, BrokerError> {
        Ok(match self.row("read a saga", sagas::lock(saga)).await? {
            (Some(record), _) => SagaRecord::Running(record),
            (None, true) => SagaRecord::Finished,
            (None, false) => SagaRecord::Absent,
        })
    }

    async fn save_saga(&mut self, saga: &SagaId, record: &str) -> Result<(), BrokerError> {
        self.row("save a saga", sagas::write(saga, Some(record), None)).await
    }

    async fn finish_saga(&mut self, saga: &SagaId, retention: Duration) -> Result<(), BrokerError> {
        self.row("finish a saga", sagas::write(saga, None, Some(retention))).await
    }

    async fn commit(mut self: Box<Self>) -> Result<(), BrokerError> {
        let connection: &mut PgConnection = open(&mut self.loan).connection();
        let rows = sqlx::raw_sql(COMMIT).fetch_all(connection).await.map_err(|cause| {
            let (address, text) = (self.database.address(), error::text(&cause));
            let message = format!("cannot commit at {address}: {text}");
            BrokerError::new(error::kind_of_commit(&cause), message)
        })?;
        if let Some(loan) = self.loan.take() {
            loan.pass_on();
        }
        let wakes: &str = rows.first().and_then(|row| row.try_get(0).ok()).unwrap_or_default();
        self.database.announce(wakes.split(',').filter(|payload| !payload.is_empty()));
        Ok(())
    }
}

impl Drop for HandlerTransaction {
    fn drop(&mut self) {
        if let Some(loan) = self.loan.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(abandon(self.database.clone(), loan, self.backend.take()));
        }
    }
}

fn open(loan: &mut Option<Loan>) -> &mut Loan {
    loan.as_mut().expect("only the end of a transaction takes its connection")
}
