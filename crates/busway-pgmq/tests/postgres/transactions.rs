use std::time::Duration;

use busway::prelude::*;
use busway_pgmq::PgmqTransport;
use busway_postgres::sqlx::postgres::PgPoolOptions;
use busway_postgres::sqlx::{self, Connection};

use crate::support::*;

/// Its first attempt runs this SQL, and ignores the result.
#[derive(Serialize, Deserialize, Command)]
struct Run(String);

/// Publishes the number of the attempt that commits.
async fn run(Run(sql): Run, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    ctx.publish(Notice(ctx.attempt().into())).await?;
    if ctx.attempt() == 1 {
        let _ = sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut *tx).await;
    }
    Ok(())
}

/// No poll comes, so it takes a notification for what is published to be handled.
async fn attempt_that_commits(database: &TestDatabase, sql: &str) -> u64 {
    let bus = database.bus().await;
    let (endpoint, mut handled) = recording("jobs");
    let endpoint = endpoint.handle(run).retry(Ladder::new([Duration::ZERO])).poll(HOUR);
    let worker = bus.start(endpoint.timeout(Duration::from_secs(3))).await.unwrap();
    bus.send(Run(sql.to_owned())).await.unwrap();
    let attempt = handled.next(1).await[0];
    worker.shutdown().await.unwrap();
    attempt
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_commit_that_the_handler_has_doomed_costs_an_attempt() {
    let database = TestDatabase::new().await;
    database.run("CREATE TABLE seats (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)").await;

    assert_eq!(attempt_that_commits(&database, "SELECT 1").await, 1);
    assert_eq!(attempt_that_commits(&database, "SELECT 1 / 0").await, 2);
    assert_eq!(attempt_that_commits(&database, "INSERT INTO seats VALUES (1), (1)").await, 2);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn the_query_of_a_handler_that_timed_out_is_ended() {
    let database = TestDatabase::new().await;
    assert_eq!(attempt_that_commits(&database, "SELECT pg_sleep(3600)").await, 2);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn attempts_that_share_a_connection_keep_their_own_fates() {
    async fn insert(Job(id): Job, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
        let mut savepoint = tx.begin().await?;
        sqlx::query("INSERT INTO jobs VALUES ($1)")
            .bind(id as i64)
            .execute(&mut *savepoint)
            .await?;
        savepoint.commit().await?;
        if id % 3 == 0 && ctx.attempt() == 1 {
            return Err("not yet".into());
        }
        Ok(ctx.publish(Notice(id)).await?)
    }
    let database = TestDatabase::new().await;
    database.run("CREATE TABLE jobs (id bigint)").await;
    let pool = PgPoolOptions::new().max_connections(2).connect_lazy(database.url.as_str()).unwrap();
    let bus = Bus::builder(PgmqTransport::from_pool(pool.clone())).await.unwrap();
    let (audit, mut handled) = recording("audit");
    let _audit = bus.start(audit).await.unwrap();
    let jobs = Endpoint::new("jobs").handle(insert).retry(Ladder::new([Duration::ZERO]));
    let worker = bus.start(jobs).await.unwrap();

    bus.send_all((0..300).map(Job)).await.unwrap();
    assert_eq!(handled.next(300).await, Vec::from_iter(0..300));
    worker.shutdown().await.unwrap();

    assert_eq!(database.ask("SELECT count(*) FROM jobs").await, "300");
    for mut connection in [pool.acquire().await.unwrap(), pool.acquire().await.unwrap()] {
        let error = sqlx::raw_sql("SAVEPOINT s").execute(&mut *connection).await.unwrap_err();
        assert!(error.to_string().contains("only be used in transaction"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_transaction_on_another_database_is_refused_with_or_without_our_schema() {
    let (ours, other) = (TestDatabase::new().await, TestDatabase::new().await);
    let bus = ours.bus().await;
    for _before_and_after_it_has_a_bus in 0..2 {
        let mut tx = other.pool.begin().await.unwrap();
        let sent = bus.send(Job(1)).in_tx(&mut tx).await.unwrap_err();
        let mut tx = other.pool.begin().await.unwrap();
        let cancelled = bus.cancel("key").in_tx(&mut tx).await.unwrap_err();
        for error in [sent, cancelled] {
            assert!(error.to_string().contains("on another database"), "{error}");
        }
        other.jobs().await;
        other.bus().await;
    }

    let mut tx = other.pool.begin().await.unwrap();
    bus.send(Job(1)).in_tx(&mut tx).await.unwrap_err();
    tx.commit().await.unwrap();
    assert_eq!(other.ask("SELECT count(*) FROM pgmq.q_jobs").await, "0");
}
