//! A transfer in two transactions: a debit, which sends a credit.

use std::sync::Arc;

use busway::Tx;
use busway::prelude::*;

use super::Step;
use super::handlers::{Reported, Shared, crash};

/// Takes money from one account, and has it paid into another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Command)]
#[message(name = "faults.debit", to = "faults-main")]
pub(crate) struct Debit {
    pub(crate) from: i64,
    pub(crate) credit: Credit,
    /// Whether the first attempt fails, after it has written and sent.
    pub(crate) stumbles: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, Command)]
#[message(name = "faults.credit", to = "faults-side")]
pub(crate) struct Credit {
    pub(crate) number: u64,
    pub(crate) to: i64,
    pub(crate) cents: i64,
}

pub(super) async fn debit(
    Debit { from, credit, stumbles }: Debit,
    ctx: Context,
    mut tx: Tx,
    State(shared): State<Arc<Shared>>,
) -> Result<(), BoxError> {
    post(&mut tx, from, -credit.cents).await?;
    ctx.send(credit).await?;
    if stumbles && ctx.attempt() == 1 {
        return Err("stumbled".into());
    }
    go_to_commit(credit.number, &ctx, &shared);
    Ok(())
}

pub(super) async fn credit(
    credit: Credit,
    ctx: Context,
    mut tx: Tx,
    State(shared): State<Arc<Shared>>,
) -> Result<(), BoxError> {
    post(&mut tx, credit.to, credit.cents).await?;
    go_to_commit(credit.number, &ctx, &shared);
    Ok(())
}

/// Nothing here would notice a second run: that is left to `Tx`.
async fn post(tx: &mut Tx, account: i64, cents: i64) -> sqlx::Result<()> {
    let sql = "UPDATE faults_accounts SET cents = cents + $2, entries = entries + 1 WHERE id = $1";
    sqlx::query(sql).bind(account).bind(cents).execute(&mut **tx).await.map(drop)
}

fn go_to_commit(number: u64, ctx: &Context, shared: &Shared) {
    Reported::begin(ctx, Step::Job, number, None).succeed();
    if let Some(fuse) = shared.fuse.lock().take() {
        std::thread::spawn(move || {
            std::thread::sleep(fuse);
            crash()
        });
    }
}
