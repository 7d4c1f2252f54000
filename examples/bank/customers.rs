//! Posts transfers, some twice and some invalid, and works out what the books should then say.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use busway::BoxError;
use busway::sqlx::{self, PgPool};

use crate::ledger::Transfer;

const OPENING_CENTS: i64 = 1_000_000;

#[derive(Debug, PartialEq)]
pub(crate) struct Books {
    pub(crate) balances: BTreeMap<i64, i64>,
    pub(crate) receipts: i64,
}

/// Accounts of this run's own, so that earlier runs do not count.
pub(crate) async fn open_accounts(pool: &PgPool) -> sqlx::Result<Vec<i64>> {
    let open =
        "INSERT INTO bank.accounts (cents) SELECT $1 FROM generate_series(1, 5) RETURNING id";
    sqlx::query_scalar(open).bind(OPENING_CENTS).fetch_all(pool).await
}

pub(crate) async fn read_books(pool: &PgPool, accounts: &[i64]) -> sqlx::Result<Books> {
    let receipts = sqlx::query_scalar("SELECT count(*) FROM bank.receipts WHERE payer = ANY ($1)");
    let receipts = receipts.bind(accounts).fetch_one(pool).await?;
    let balances = sqlx::query_as("SELECT id, cents FROM bank.accounts WHERE id = ANY ($1)");
    let balances = balances.bind(accounts).fetch_all(pool).await?.into_iter().collect();
    Ok(Books { balances, receipts })
}

pub(crate) fn post_transfers(
    api: SocketAddr,
    accounts: &[i64],
    count: usize,
) -> Result<Books, BoxError> {
    let client = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let client = client.build().new_agent();
    let balances = accounts.iter().map(|&account| (account, OPENING_CENTS)).collect();
    let mut books = Books { balances, receipts: 0 };

    for number in 0..count {
        let is_valid = number % 10 != 3;
        let transfer = Transfer {
            reference: format!("{}-{number}", accounts[0]),
            payer: accounts[number % accounts.len()],
            payee: accounts[(number + 1 + number % 3) % accounts.len()],
            cents: if is_valid { 100 + number as i64 } else { -100 },
        };
        for _ in 0..if number % 4 == 0 { 2 } else { 1 } {
            let request = client.post(format!("http://{api}/transfers"));
            let response =
                request.content_type("application/json").send(serde_json::to_vec(&transfer)?)?;
            if response.status() != if is_valid { 202 } else { 422 } {
                return Err(format!("transfer {number} got {}", response.status()).into());
            }
        }
        if is_valid {
            *books.balances.entry(transfer.payer).or_default() -= transfer.cents;
            *books.balances.entry(transfer.payee).or_default() += transfer.cents;
            books.receipts += 1;
        }
    }
    Ok(books)
}
