use std::time::Duration;

use busway_core::async_trait;
use busway_core::store::{Connection, Keyed, Lines};
use busway_core::transport::{BrokerError, Depth, Receiver};
use sqlx::postgres::PgBindIterExt;

use super::PostgresStore;
use crate::database::{Lane, Query, TextHeaders, statements};
use crate::queue::{LinesReceiver, QueueTable};

const APPEND: &str = "put messages in line";

#[async_trait]
impl Lines for PostgresStore {
    async fn append(&self, list: &str, messages: &[Keyed]) -> Result<(), BrokerError> {
        for part in statements(messages, size) {
            let query = query("SELECT busway.append($1, $2, $3, $4)", list, part);
            self.database.run(Lane::Writes, APPEND, query).await?;
        }
        Ok(())
    }

    async fn append_in(
        &self,
        connection: &mut Connection,
        list: &str,
        messages: &[Keyed],
    ) -> Result<(), BrokerError> {
        let sql = "SELECT busway.arrive($1, $2, $3, $4) WHERE busway.database_id() = $5";
        for part in statements(messages, size) {
            self.database.join::<()>(connection, APPEND, || query(sql, list, part)).await?;
        }
        Ok(())
    }

    async fn receiver(
        &self,
        list: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        Ok(Box::new(LinesReceiver::open(QueueTable::heads(&self.database, list), lease).await?))
    }

    async fn depth(&self, list: &str) -> Result<Depth, BrokerError> {
        self.counter.depth(&QueueTable::heads(&self.database, list)).await
    }
}

fn size(message: &Keyed) -> usize {
    message.envelope.size()
}

fn query(sql: &'static str, list: &str, messages: &[Keyed]) -> Query {
    sqlx::query(sql)
        .bind(list)
        .bind(messages.iter().map(|message| message.key.as_str()).bind_iter())
        .bind(messages.iter().map(|message| &*message.envelope.body).bind_iter())
        .bind(messages.iter().map(|message| TextHeaders(&message.envelope.headers)).bind_iter())
}
