use busway::prelude::*;
use busway::sqlx::{self, PgPool};

use crate::billing::OrderPaid;

#[derive(Serialize, Deserialize, Event)]
pub struct PaymentBooked {
    pub order: i64,
}

pub async fn create_table(url: &str) -> sqlx::Result<()> {
    let create = sqlx::query("CREATE TABLE IF NOT EXISTS payments (order_id bigint, cents bigint)");
    create.execute(&PgPool::connect(url).await?).await.map(drop)
}

pub fn endpoint() -> Endpoint {
    Endpoint::new("ledger").handle(book).handle(report)
}

async fn book(event: OrderPaid, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    let insert = sqlx::query("INSERT INTO payments VALUES ($1, $2)");
    insert.bind(event.order).bind(event.cents).execute(&mut *tx).await?;
    Ok(ctx.publish(PaymentBooked { order: event.order }).await?)
}

async fn report(event: PaymentBooked, mut tx: Tx) -> sqlx::Result<()> {
    let sum = sqlx::query_scalar("SELECT sum(cents)::bigint FROM payments WHERE order_id = $1");
    let cents: i64 = sum.bind(event.order).fetch_one(&mut *tx).await?;
    println!("order {}: {cents} cents in the ledger", event.order);
    Ok(())
}
