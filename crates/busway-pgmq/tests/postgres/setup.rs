mod names;
mod pgmq_extension;
mod roles;
mod urls;
mod vacuum;

use busway::Bus;
use busway::transport::{Admin, Finding};
use busway::transport::{BrokerErrorKind, QueueSpec, Setup, Transport};
use busway_pgmq::PgmqTransport;
use futures_util::future::join_all;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn many_processes_install_at_once_whatever_the_default_isolation() {
    for isolation in ["read committed", "serializable"] {
        let database = TestDatabase::new().await;
        let name = &database.url.path()[1..];
        let alter =
            format!("ALTER DATABASE {name} SET default_transaction_isolation = '{isolation}'");
        database.run(&alter).await;
        let transports = join_all((0..8).map(|_| database.transport())).await;
        let queue = QueueSpec::new("jobs").subscribing(["Notice"]);

        join_all(transports.iter().map(async |transport| {
            transport.prepare(Setup::Create).await.unwrap();
            transport.store().unwrap().prepare(Setup::Create).await.unwrap();
            transport.declare(&queue, Setup::Create).await.unwrap();
        }))
        .await;

        assert_eq!(transports[0].queues().await.unwrap(), [queue]);
        transports[0].prepare(Setup::Verify).await.unwrap();
        transports[0].store().unwrap().prepare(Setup::Verify).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn connecting_and_verifying_create_nothing() {
    let database = TestDatabase::new().await;
    let transport = database.transport().await;

    let no_pgmq = transport.prepare(Setup::Verify).await.unwrap_err();
    let no_store = transport.store().unwrap().prepare(Setup::Verify).await.unwrap_err();

    assert_eq!([no_pgmq.kind(), no_store.kind()], [BrokerErrorKind::Missing; 2]);
    let schemas = "SELECT count(*) FROM pg_namespace WHERE nspname IN ('busway', 'pgmq')";
    assert_eq!(database.ask(schemas).await, "0");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn the_printed_sql_is_enough_for_a_bus_that_may_create_nothing() {
    let database = TestDatabase::new().await;
    pgmq::install::install_sql_from_embedded(&database.pool).await.unwrap();
    for _twice in 0..2 {
        database.run(&PgmqTransport::schema_sql()).await;
    }
    let bus = Bus::builder(database.transport().await).verify_only().await.unwrap();

    database.run("SELECT busway.declare_queue('jobs')").await;
    let error = bus.start(recording("jobs").0).await.unwrap_err().to_string();
    assert!(error.contains("`jobs` does not subscribe to `Notice`"), "{error}");

    database.run("SELECT busway.declare_queue('jobs', ARRAY['Notice'])").await;
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint.idempotent()).await.unwrap();
    bus.publish(Notice(1)).schedule_key("through the store").await.unwrap();
    assert_eq!(handled.next(1).await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_sender_that_keeps_its_transaction_open_holds_up_no_start_and_no_send() {
    let database = TestDatabase::new().await;
    database.jobs().await;
    let mut open = database.pool.begin().await.unwrap();
    let send = r#"SELECT pgmq.send('jobs', '1'::jsonb, '{"type": "Job"}'::jsonb)"#;
    busway_postgres::sqlx::raw_sql(send).execute(&mut *open).await.unwrap();

    let bus = database.bus().await;
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint.poll(HOUR)).await.unwrap();
    bus.send(Job(2)).await.unwrap();
    assert_eq!(handled.next(1).await, [2]);

    open.commit().await.unwrap();
    assert_eq!(handled.next(1).await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn commits_that_skip_the_disk_are_reported_as_a_risk() {
    let database = TestDatabase::new().await;
    let url = format!("{}?options[synchronous_commit]=off", database.url);

    let findings = PgmqTransport::connect(&url).await.unwrap().diagnose().await.unwrap();

    let [Finding::Fact(version), Finding::Risk(risk)] = &findings[..] else {
        panic!("{findings:?}")
    };
    assert!(version.starts_with("PostgreSQL ") && risk.contains("synchronous_commit"));
}
