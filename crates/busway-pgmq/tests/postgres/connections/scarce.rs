//! Workers that must be sparing with connections.

use std::time::Duration;

use busway::prelude::*;
use busway::store::Store;
use busway::transport::BrokerErrorKind;
use busway_pgmq::PgmqTransport;
use busway_postgres::PostgresStore;
use busway_postgres::sqlx::{self, PgPool};
use url::Url;

use crate::support::*;

/// Its handler holds a transaction for a moment, and then writes its number down.
fn writing(name: &str) -> Endpoint {
    Endpoint::new(name).concurrency(16).handle(async |job: Job, mut tx: Tx| {
        let write = sqlx::query("INSERT INTO effects SELECT $1 FROM pg_sleep(0.1)");
        write.bind(job.0 as i64).execute(&mut *tx).await.map(drop)
    })
}

/// A role that may have no more than `limit` connections, which to a client is a full server.
async fn limited(database: &TestDatabase, limit: i32) -> Url {
    let (url, role) = (database.granted_role().await, database.name());
    database
        .run(&format!(
            "ALTER ROLE {role} CONNECTION LIMIT {limit}; \
         CREATE TABLE public.effects (number bigint); GRANT ALL ON effects TO {role}"
        ))
        .await;
    url
}

fn connections_of(url: &Url) -> String {
    format!("(SELECT count(*) FROM pg_stat_activity WHERE usename = '{}')", url.username())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_worker_with_three_connections_runs_transactions() {
    let database = TestDatabase::new().await;
    let bus = bus_at(&limited(&database, 3).await).await;
    let _worker = bus.start(writing("jobs")).await.unwrap();

    bus.send_all((0..20).map(Job)).await.unwrap();

    database.until("SELECT count(DISTINCT number) = 20 AND count(*) = 20 FROM effects").await;
}

async fn fails_with_the_cause_until_the_limit_is_raised(database: TestDatabase, store: impl Store) {
    let begin = || store.begin(&[]);

    let error = in_time(begin()).await.err().unwrap();
    assert_eq!(error.kind(), BrokerErrorKind::Unavailable);
    assert!(error.to_string().contains("too many connections for role"), "{error}");

    database.run(&format!("ALTER ROLE {} CONNECTION LIMIT 10", database.name())).await;
    let (transaction, states) = in_time(begin()).await.unwrap();
    assert!(states.is_empty());
    transaction.commit().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_transaction_that_can_get_no_connection_fails_with_the_cause() {
    let database = TestDatabase::new().await;
    let store = PostgresStore::connect(limited(&database, 1).await.as_str()).await.unwrap();
    fails_with_the_cause_until_the_limit_is_raised(database, store).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_pool_that_can_get_no_connection_does_not_hide_the_cause() {
    let database = TestDatabase::new().await;
    let pool = PgPool::connect_lazy(limited(&database, 0).await.as_str()).unwrap();
    fails_with_the_cause_until_the_limit_is_raised(database, PostgresStore::from_pool(pool)).await;
}

mod slow {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_worker_that_falls_idle_keeps_three_connections_at_most() {
        let database = TestDatabase::new().await;
        let url = limited(&database, -1).await;
        let bus = bus_at(&url).await;
        let others = (0..30).map(|n| recording(&format!("e{n}")).0);
        let _worker = bus.start(Vec::from_iter(others.chain([writing("jobs")]))).await.unwrap();

        bus.send_all((0..300).map(Job)).await.unwrap();
        database.until(&format!("SELECT {} > 6", connections_of(&url))).await;
        database.until("SELECT count(*) = 300 FROM effects").await;

        // The same few must serve through two rounds of polls, and not be opened afresh for each.
        let backends = format!(
            "SELECT array_agg(pid ORDER BY pid) FROM pg_stat_activity WHERE usename = '{}'",
            url.username()
        );
        for _ in 0..8 {
            database.until(&format!("SELECT {} <= 3", connections_of(&url))).await;
            let before = database.ask(&backends).await;
            tokio::time::sleep(Duration::from_secs(11)).await;
            if database.ask(&backends).await == before {
                return;
            }
        }
        panic!("the connections never settled");
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL's programs"]
    async fn twenty_busy_workers_all_start_and_work_on_a_hundred_connections() {
        let server = Server::reserve();
        let database = TestDatabase::on(server.up(&["postgres"])).await;
        let (url, sender) = (limited(&database, 100).await, database.bus().await);
        let mut workers = Vec::new();

        // Each comes to a server on which the earlier ones have more work than they can finish.
        for number in 0..20 {
            let name = format!("e{number}");
            sender.send_all((0..5000).map(|_| Job(number))).to(&*name).await.unwrap();
            let transport = PgmqTransport::connect(url.as_str()).await.unwrap();
            workers
                .push(Bus::builder(transport).await.unwrap().start(writing(&name)).await.unwrap());
        }

        database.run("DELETE FROM effects").await;
        let each_went_on = "SELECT count(*) = 20 \
            FROM (SELECT FROM effects GROUP BY number HAVING count(*) >= 50) AS busy";
        database.until(each_went_on).await;
    }
}
