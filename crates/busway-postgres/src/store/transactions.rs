use std::any::TypeId;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::store::{
    Connection, MarkState, RunningSaga, Transaction, Transactions, WaitingChange,
};
use busway_core::transport::BrokerError;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{PostgresStore, waiting};
use crate::transaction::{HandlerTransaction, sagas};

#[async_trait]
impl Transactions for PostgresStore {
    fn connection_type(&self) -> TypeId {
        TypeId::of::<PgConnection>()
    }

    fn capacity(&self) -> usize {
        self.database.transactions()
    }

    async fn begin(
        &self,
        marks: &[Uuid],
        retention: Duration,
    ) -> Result<(Box<dyn Transaction>, Vec<MarkState>), BrokerError> {
        let mut transaction = HandlerTransaction::begin(&self.database, &self.lender).await?;
        let states = transaction.mark(marks, retention).await?;
        Ok((Box::new(transaction), states))
    }

    async fn change_waiting_in(
        &self,
        connection: &mut Connection,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Result<Vec<bool>, BrokerError> {
        waiting::change_in(&self.database, connection, bus, changes).await
    }

    async fn is_waiting(&self, bus: &str, key: &str) -> Result<bool, BrokerError> {
        waiting::has_key(&self.database, bus, key).await
    }

    async fn sagas(&self, name: Option<&str>, max: usize) -> Result<Vec<RunningSaga>, BrokerError> {
        sagas::running(&self.database, name, max).await
    }
}
