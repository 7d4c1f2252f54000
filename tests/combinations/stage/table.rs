//! The table that handlers write to in their transaction.

use std::sync::Arc;

use busway::sqlx::{self, PgConnection};
use busway::store::{Connection, Transaction};
use busway::{BoxError, async_trait};

use super::Stage;
use busway_test::tap::Answer;

/// A connection on which a call can write a row with its number.
#[async_trait]
pub(crate) trait Table: Send + 'static {
    async fn insert(&mut self, call: usize) -> Result<(), BoxError>;
}

#[async_trait]
impl Table for PgConnection {
    async fn insert(&mut self, call: usize) -> Result<(), BoxError> {
        sqlx::query("INSERT INTO calls VALUES ($1)").bind(call as i64).execute(self).await?;
        Ok(())
    }
}

/// A transaction of the memory store, with rows that stand only if it commits.
pub(crate) struct Ledger {
    inner: Box<dyn Transaction>,
    rows: Vec<usize>,
    stage: Arc<Stage>,
}

impl Ledger {
    pub(super) fn around(inner: Box<dyn Transaction>, stage: &Arc<Stage>) -> Box<dyn Transaction> {
        Box::new(Self { inner, rows: Vec::new(), stage: Arc::clone(stage) })
    }

    pub(super) fn behind(connection: &mut Connection) -> &mut Connection {
        if !connection.is::<Self>() {
            return connection;
        }
        connection.downcast_mut::<Self>().expect("it is a ledger").inner.connection()
    }
}

#[async_trait]
impl Table for Ledger {
    async fn insert(&mut self, call: usize) -> Result<(), BoxError> {
        self.rows.push(call);
        Ok(())
    }
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Transaction for Ledger {
    fn connection(&mut self) -> &mut Connection {
        self
    }

    async fn commit(self: Box<Self>) -> Answer<()> {
        self.inner.commit().await?;
        self.stage.record().rows.extend(self.rows);
        Ok(())
    }
}
