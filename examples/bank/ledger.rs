//! ```text
//! POST /transfers -> Transfer -> ledger -> TransferSettled -> receipts
//! ```

use std::time::Duration;

use busway::prelude::*;
use busway::sqlx;

#[derive(Clone, Serialize, Deserialize, Command)]
#[message(name = "bank.transfer", to = "ledger")]
pub(crate) struct Transfer {
    /// The client's own name for it.
    pub(crate) reference: String,
    pub(crate) payer: i64,
    pub(crate) payee: i64,
    pub(crate) cents: i64,
}

#[derive(Serialize, Deserialize, Event)]
#[message(name = "bank.transfer_settled")]
struct TransferSettled(Transfer);

pub(crate) fn endpoints() -> [Endpoint; 2] {
    let ladder = Ladder::new([20, 200, 2000].map(Duration::from_millis));
    [
        Endpoint::new("ledger").handle(settle).retry(ladder),
        Endpoint::new("receipts").handle(write_receipt),
    ]
}

async fn settle(transfer: Transfer, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    let mut entries = [(transfer.payer, -transfer.cents), (transfer.payee, transfer.cents)];
    // Accounts are locked in one order, so that two transfers cannot deadlock.
    entries.sort_unstable();
    for (account, cents) in entries {
        let update = sqlx::query("UPDATE bank.accounts SET cents = cents + $2 WHERE id = $1");
        update.bind(account).bind(cents).execute(&mut *tx).await?;
        if transfer.cents % 7 == 0 && ctx.attempt() == 1 {
            return Err("a failure between the two entries, which leaves neither".into());
        }
    }
    Ok(ctx.publish(TransferSettled(transfer)).await?)
}

async fn write_receipt(TransferSettled(transfer): TransferSettled, mut tx: Tx) -> sqlx::Result<()> {
    let insert = sqlx::query("INSERT INTO bank.receipts VALUES ($1, $2)");
    insert.bind(transfer.reference).bind(transfer.payer).execute(&mut *tx).await.map(drop)
}
