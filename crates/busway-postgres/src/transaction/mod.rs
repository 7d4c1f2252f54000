//! A handler's transaction, from its mark to its commit.

mod abandon;
mod lender;
mod source;

use std::sync::Arc;

use busway_core::async_trait;
use busway_core::store::{Connection, Transaction};
use busway_core::transport::BrokerError;
use sqlx::{FromRow, PgConnection, Row};
use uuid::Uuid;

use crate::database::{Database, Query, error};
use abandon::{Backend, abandon};
pub(crate) use lender::Lender;
use lender::Loan;

/// Writes the marks, returns the backend to terminate if the attempt is abandoned, and starts the
/// list in which `busway.wake` holds back this transaction's notifications.
const START: &str = concat!(
    include_str!("../store/write_hashed.sql"),
    "SELECT ARRAY(SELECT key FROM written), pg_backend_pid(), pg_current_xact_id()::text, \
     set_config('busway.wakes', ',', true)"
);

/// Where a statement has failed, COMMIT rolls back and reports no error, but SAVEPOINT does.
/// The BEGIN is for the connection's next attempt.
const COMMIT: &str = "SAVEPOINT intact; SHOW busway.wakes; COMMIT; BEGIN";

pub(crate) struct HandlerTransaction {
    database: Database,
    /// `None` once the transaction has committed or been dropped.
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

    /// Runs the first statement, whose arguments `bind` gives, and gives the hashes that it wrote.
    pub(crate) async fn start(
        &mut self,
        bind: impl FnOnce(&'static str) -> Query,
    ) -> Result<Vec<Uuid>, BrokerError> {
        let query = bind(START).bind(None::<&str>);
        let row = self.database.run_on(open(&mut self.loan).connection(), query).await;
        let read = row.and_then(|row| FromRow::from_row(&row.ok_or(sqlx::Error::RowNotFound)?));
        let (written, pid, transaction) =
            read.map_err(|cause| self.database.error("write marks", &cause))?;
        self.backend = Some(Backend { pid, transaction });
        Ok(written)
    }
}

#[async_trait]
impl Transaction for HandlerTransaction {
    fn connection(&mut self) -> &mut Connection {
        open(&mut self.loan).connection()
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
