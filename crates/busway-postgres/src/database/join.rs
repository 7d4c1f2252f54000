//! Statements inside a transaction that is a handler's or the application's.

use std::sync::Arc;

use busway_core::store::Connection;
use busway_core::transport::BrokerError;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgConnection};

use super::{Database, Lane, Query, error};

impl Database {
    /// Runs a statement of one row in a transaction that may be on any database, or else by itself.
    ///
    /// The statement takes one more argument than `query` binds. Unless that is null or equals
    /// `busway.database_id()`, it must do nothing and give no row. So the check costs no round trip.
    pub async fn join<T: for<'r> FromRow<'r, PgRow>>(
        &self,
        transaction: Option<&mut Connection>,
        task: &str,
        query: impl Fn() -> Query,
    ) -> Result<T, BrokerError> {
        let Some(connection) = transaction else {
            return self.row(Lane::Writes, task, query().bind(None::<&str>)).await;
        };
        let connection = connection.downcast_mut::<PgConnection>().ok_or_else(|| {
            BrokerError::refused(format_args!(
                "cannot {task} in this transaction: it is not one of sqlx 0.9 on PostgreSQL; \
                 begin it with `busway::sqlx`, and pass `&mut tx`"
            ))
        })?;
        let known = self.0.id.lock().clone();
        let mut id = match known {
            Some(id) => id,
            None => self.read_id().await?,
        };
        loop {
            let may_go_on = match self.run_on(connection, query().bind(&*id)).await {
                Ok(Some(row)) => {
                    return T::from_row(&row).map_err(|cause| self.error(task, &cause));
                }
                Ok(None) => true,
                Err(cause) if error::lacks_our_functions(&cause) => false,
                Err(cause) => return Err(self.error(task, &cause)),
            };
            // Our own database may have restarted, or lost its schema.
            let current = self.read_id().await?;
            if current == id || !may_go_on {
                return Err(BrokerError::refused(format_args!(
                    "cannot {task} in this transaction: it is on another database than the bus's \
                     store; begin it on {}",
                    self.address()
                )));
            }
            id = current;
        }
    }

    /// Runs a statement of one row at most on a connection that is not of a lane.
    pub(crate) async fn run_on(
        &self,
        connection: &mut PgConnection,
        query: Query,
    ) -> sqlx::Result<Option<PgRow>> {
        Ok(query.persistent(!self.is_pooled()).fetch_all(connection).await?.pop())
    }

    /// An id that distinguishes this database from every other, until its server restarts.
    pub async fn read_id(&self) -> Result<Arc<str>, BrokerError> {
        let query = sqlx::query("SELECT busway.database_id()");
        let (id,): (String,) = self.row(Lane::Admin, "identify the database", query).await?;
        Ok(Arc::clone(self.0.id.lock().insert(id.into())))
    }
}
