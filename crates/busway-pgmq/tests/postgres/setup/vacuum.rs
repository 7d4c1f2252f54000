use crate::support::*;

const UNTUNED: &str = "SELECT coalesce(string_agg(relname, ' '), '') FROM pg_class \
    WHERE relkind = 'r' AND (relnamespace = 'busway'::regnamespace OR relname LIKE 'q\\_%') \
    AND coalesce(reloptions::text, '') NOT LIKE '%autovacuum_vacuum_cost_limit=2000%'";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn old_new_and_adopted_tables_are_tuned_and_an_operators_setting_stays() {
    let database = TestDatabase::new().await;
    pgmq::install::install_sql_from_embedded(&database.pool).await.unwrap();
    database.install_first_release().await;
    database.run("SELECT busway.declare_queue('old'), pgmq.create('adopted')").await;
    database.run("ALTER TABLE pgmq.q_old SET (autovacuum_vacuum_threshold = 7)").await;
    assert!(risks_at(&database.url).await.contains("vacuum is not set up"));

    let bus = database.bus().await;
    let _worker = bus.start([recording("new").0, recording("adopted").0]).await.unwrap();

    assert_eq!(database.ask(UNTUNED).await, "");
    assert_eq!(risks_at(&database.url).await, "");
    let old = database.ask("SELECT reloptions FROM pg_class WHERE relname = 'q_old'").await;
    assert!(old.contains("autovacuum_vacuum_threshold=7,"), "{old}");
}

/// A role named `busway` makes its tables there by default.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn an_applications_table_in_the_schema_busway_is_left_alone() {
    let database = TestDatabase::new().await;
    database.bus().await;
    database.run("CREATE TABLE busway.accounts ()").await;

    database.bus().await;

    assert_eq!(database.ask(UNTUNED).await, "accounts");
    assert_eq!(risks_at(&database.url).await, "");
}

mod slow {
    use super::*;

    const ROUND: u64 = 20_000;

    /// Autovacuum's visits, a minute apart, would let all the rounds pile up. The server is a
    /// private one, since other tests' transactions could hold vacuum back.
    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL's programs"]
    async fn a_busy_worker_keeps_its_queue_level() {
        let server = Server::reserve();
        let database = TestDatabase::on(server.up(&["postgres"])).await;
        stays_level(&database, database.bus().await).await;
    }

    /// Here autovacuum comes often, and by the server's own settings would work far too slowly.
    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL's programs"]
    async fn autovacuum_keeps_level_the_queue_of_a_role_that_owns_nothing() {
        let server = Server::reserve();
        let mut url = server.up(&["postgres"]);
        url.set_username("postgres").unwrap();
        let database = TestDatabase::on(url).await;
        database.run("ALTER SYSTEM SET autovacuum_naptime = '2s'").await;
        database.run("ALTER SYSTEM SET autovacuum_vacuum_cost_delay = '100ms'").await;
        database.run("SELECT pg_reload_conf()").await;
        stays_level(&database, bus_at(&database.granted_role().await).await).await;
    }

    async fn stays_level(database: &TestDatabase, bus: busway::Bus) {
        let (endpoint, mut handled) = recording("jobs");
        let _worker = bus.start(endpoint).await.unwrap();

        let mut sizes = Vec::new();
        for _ in 0..50 {
            bus.send_all((0..ROUND).map(Job)).await.unwrap();
            handled.next(ROUND as usize).await;
            let size = database.ask("SELECT pg_total_relation_size('pgmq.q_jobs') >> 20").await;
            sizes.push(size.parse::<u64>().unwrap());
        }

        println!("MiB after each round: {sizes:?}");
        // With no vacuum, each round would add as much as the first.
        assert!(sizes.iter().all(|size| *size < sizes[0] * 25), "MiB after each round: {sizes:?}");
    }
}
