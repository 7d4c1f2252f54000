use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use sqlx::PgPool;

use crate::script::{Credit, Debit, now};

/// The accounts, and the transfers between them, which follow from a seed and need no memory.
pub(super) struct Books {
    pool: PgPool,
    seed: u64,
    /// Above the accounts of any earlier run, whose messages may still be in the queues.
    first_account: i64,
    entries: Cell<u64>,
}

impl Books {
    pub(super) const ACCOUNTS: usize = 10_000;

    pub(super) async fn open(url: &str, seed: u64) -> Result<Self> {
        anyhow::ensure!(url.starts_with("postgres"), "transfers need --store postgres://..");
        let pool = PgPool::connect(url).await.context("cannot connect to PostgreSQL")?;
        let first_account = now().cast_signed();
        sqlx::raw_sql(include_str!("accounts.sql")).execute(&pool).await?;
        sqlx::query("INSERT INTO faults_accounts (id) SELECT generate_series($1, $1 + $2 - 1)")
            .bind(first_account)
            .bind(Self::ACCOUNTS as i64)
            .execute(&pool)
            .await?;
        Ok(Self { pool, seed, first_account, entries: Cell::new(0) })
    }

    pub(super) fn transfer(&self, number: u64) -> Debit {
        let mut rng = Rng::with_seed(self.seed.rotate_left(32) ^ number);
        let [from, to] = [(); 2].map(|()| self.first_account + rng.i64(0..Self::ACCOUNTS as i64));
        let credit = Credit { number, to, cents: rng.i64(1..1_000_000) };
        Debit { from, credit, stumbles: rng.u8(..100) == 0 }
    }

    pub(super) fn id_of(&self, number: u64) -> String {
        format!("transfer-{}-{number}", self.first_account)
    }

    /// How many debits and credits were committed at the latest look.
    pub(super) fn entries(&self) -> u64 {
        self.entries.get()
    }

    /// Keeps [`entries`](Self::entries) current whenever the database answers.
    pub(super) async fn follow(&self) -> Infallible {
        loop {
            let sum = sqlx::query_scalar("SELECT sum(entries)::bigint FROM faults_accounts");
            if let Ok(entries) = sum.fetch_one(&self.pool).await.map(i64::cast_unsigned) {
                self.entries.set(entries);
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Counts the entries, and the accounts that are not as the first `count` transfers leave them.
    pub(super) async fn check(&self, count: u64) -> Result<(i64, u64)> {
        let mut expected = vec![(0, 0); Self::ACCOUNTS];
        for Debit { from, credit, .. } in (0..count).map(|number| self.transfer(number)) {
            for (account, change) in [(from, -credit.cents), (credit.to, credit.cents)] {
                let (cents, entries) = &mut expected[(account - self.first_account) as usize];
                (*cents, *entries) = (*cents + change, *entries + 1);
            }
        }
        let all = sqlx::query_as("SELECT cents, entries FROM faults_accounts ORDER BY id");
        let found: Vec<(i64, i64)> = all.fetch_all(&self.pool).await?;
        let exact = expected.iter().zip(&found).filter(|(expected, found)| expected == found);
        let entries = found.iter().map(|(_, entries)| entries).sum();
        Ok((entries, (Self::ACCOUNTS - exact.count()) as u64))
    }
}
