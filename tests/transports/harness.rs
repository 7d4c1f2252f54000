//! The harness on a real database. Each scenario is compiled for PostgreSQL and for SQLite.
#![allow(clippy::unwrap_used)]

macro_rules! scenarios {
    ($attribute:meta) => {
        use std::time::Duration;

        use busway::prelude::{BoxError, Command, Context, Endpoint, Event, Ladder, State};
        use busway::sqlx::{query, query_scalar};
        use busway_test::{Harness, TestContext};
        use serde::{Deserialize, Serialize};

        const DAY: Duration = Duration::from_hours(24);

        #[derive(Debug, PartialEq, Serialize, Deserialize, Command)]
        struct Deposit(i32);

        #[derive(Debug, PartialEq, Serialize, Deserialize, Event)]
        #[message(name = "harness.deposited")]
        struct Deposited(i32);

        /// Fails its first two attempts, after it has written and published.
        async fn deposit(cmd: Deposit, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
            query("INSERT INTO deposits VALUES ($1)").bind(cmd.0).execute(&mut *tx).await?;
            ctx.publish(Deposited(cmd.0)).await?;
            if ctx.attempt() < 3 { Err("the bank is closed".into()) } else { Ok(()) }
        }

        fn accounts() -> Endpoint {
            Endpoint::new("accounts").retry(Ladder::new([DAY, DAY])).handle(deposit)
        }

        async fn table(url: &str) -> Pool {
            let pool = Pool::connect(url).await.unwrap();
            query("CREATE TABLE deposits (cents int)").execute(&pool).await.unwrap();
            pool
        }

        async fn rows(pool: &Pool) -> Vec<i32> {
            query_scalar("SELECT cents FROM deposits ORDER BY 1").fetch_all(pool).await.unwrap()
        }

        #[tokio::test]
        #[$attribute]
        async fn days_of_retries_pass_at_once_and_only_the_last_attempt_commits() {
            on_a_database(async |url| {
                let (pool, harness) = (table(url).await, Harness::start_on(url, accounts()).await);
                let began = harness.now();
                harness.send_all((1..=20).map(Deposit)).await.unwrap();
                harness.until_idle().await;

                assert_eq!(rows(&pool).await, Vec::from_iter(1..=20));
                assert_eq!(harness.sent::<Deposited>().len(), 20);
                assert!(harness.now() > began + DAY);
            })
            .await;
        }

        #[tokio::test]
        #[$attribute]
        async fn a_send_in_the_applications_transaction_goes_only_if_that_commits() {
            on_a_database(async |url| {
                let (pool, harness) = (table(url).await, Harness::start_on(url, accounts()).await);
                let mut dropped = pool.begin().await.unwrap();
                harness.send(Deposit(1)).in_tx(&mut dropped).await.unwrap();
                dropped.rollback().await.unwrap();
                let mut kept = pool.begin().await.unwrap();
                harness.send(Deposit(2)).in_tx(&mut kept).await.unwrap();
                harness.until_idle().await;
                assert_eq!(harness.sent::<Deposit>(), []);

                kept.commit().await.unwrap();
                harness.until_idle().await;
                assert_eq!(rows(&pool).await, [2]);
            })
            .await;
        }

        #[tokio::test]
        #[$attribute]
        async fn a_handler_can_use_a_pool_of_its_own_when_its_delay_is_over() {
            async fn note(cmd: Deposit, pool: State<Pool>) -> Result<(), BoxError> {
                tokio::time::sleep(Duration::from_millis(20)).await;
                query("INSERT INTO deposits VALUES ($1)").bind(cmd.0).execute(&*pool).await?;
                Ok(())
            }
            on_a_database(async |url| {
                let pool = table(url).await;
                let endpoint = Endpoint::new("notes").state(pool.clone()).handle(note);
                let harness = Harness::start_on(url, endpoint).await;
                harness.send(Deposit(1)).after(2 * DAY).await.unwrap();
                harness.advance(DAY).await;
                assert!(rows(&pool).await.is_empty());
                harness.advance(DAY).await;
                assert_eq!(rows(&pool).await, [1]);
            })
            .await;
        }

        #[tokio::test]
        #[$attribute]
        async fn a_test_can_call_a_handler_with_a_transaction() {
            on_a_database(async |url| {
                let pool = table(url).await;
                let third = TestContext::command(Deposit(5)).attempt(3).on(url);
                let (attempt, tx) = third.begin_with::<Tx>().await;
                deposit(Deposit(5), attempt.context(), tx).await.unwrap();
                assert!(rows(&pool).await.is_empty());

                assert_eq!(attempt.finish().await.sent::<Deposited>(), [Deposited(5)]);
                assert_eq!(rows(&pool).await, [5]);
            })
            .await;
        }
    };
}

mod postgres {
    use busway::Tx;
    use busway::sqlx::PgPool as Pool;
    use busway_test::conformance::Fixture;

    async fn on_a_database(scenario: impl AsyncFnOnce(&str)) {
        let database = crate::pgmq::Database::create().await.unwrap();
        scenario(&database.url()).await;
        database.destroy().await.unwrap();
    }

    scenarios!(ignore = "needs PostgreSQL at DATABASE_URL");
}

mod sqlite {
    use busway::sqlite::Tx;
    use busway::sqlite::sqlx::SqlitePool as Pool;

    async fn on_a_database(scenario: impl AsyncFnOnce(&str)) {
        let folder = tempfile::tempdir().unwrap();
        scenario(&format!("sqlite://{}/shop.db?mode=rwc", folder.path().display())).await;
    }

    scenarios!(cfg(test));
}
