//! These need a server that can install pgmq 1.5 as an extension.

use std::process::Command;

use crate::support::*;
use busway::transport::Admin;

async fn database() -> TestDatabase {
    let server = std::env::var("PGMQ_EXTENSION_URL").expect("set PGMQ_EXTENSION_URL");
    TestDatabase::on(server.parse().unwrap()).await
}

fn dump(database: &TestDatabase) -> String {
    let dumped =
        Command::new("pg_dump").args(["--inserts", database.url.as_str()]).output().unwrap();
    assert!(dumped.status.success(), "{dumped:?}");
    // Lines that begin with a backslash are for psql.
    let text = String::from_utf8(dumped.stdout).unwrap();
    text.lines().filter(|line| !line.starts_with('\\')).flat_map(|line| [line, "\n"]).collect()
}

async fn handles(bus: &busway::Bus, number: u64) {
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();
    assert_eq!(handled.next(1).await, [number]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs pgmq 1.5 at PGMQ_EXTENSION_URL, and pg_dump"]
async fn a_bus_installs_the_extension_and_its_queues_outlast_a_dump() {
    let (original, restored) = (database().await, database().await);
    original.bus().await.send(Job(7)).await.unwrap();
    original.run("CREATE EXTENSION IF NOT EXISTS pgmq").await;

    restored.run(&dump(&original)).await;

    let bus = restored.bus().await;
    assert_eq!(
        restored.ask("SELECT queue_length FROM pgmq.metrics_all() ORDER BY 1 DESC").await,
        "1"
    );
    handles(&bus, 7).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs pgmq 1.5 at PGMQ_EXTENSION_URL, and pg_dump"]
async fn queues_of_the_first_release_are_taken_out_of_the_extension() {
    let database = database().await;
    database.run("CREATE EXTENSION pgmq").await;
    database.install_first_release().await;
    database
        .run(r#"SELECT busway.declare_queue('jobs'), pgmq.send('jobs', '"kept"'::jsonb)"#)
        .await;
    assert!(!dump(&database).contains(r#"'"kept"'"#));
    assert!(risks_at(&database.url).await.contains("pg_dump leaves out pgmq.q_jobs"));

    database.bus().await;

    assert!(dump(&database).contains(r#"'"kept"'"#));
    assert_eq!(risks_at(&database.url).await, "");
    database.run("SELECT busway.retire_queue('jobs')").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs pgmq 1.5 at PGMQ_EXTENSION_URL"]
async fn a_role_that_does_not_own_the_extension_creates_queues_that_pgmq_can_use() {
    let database = database().await;
    let (url, name) = (database.role().await, database.name());
    database
        .run(&format!(
            "CREATE EXTENSION pgmq; GRANT CREATE ON DATABASE {name} TO {name}; \
         GRANT ALL ON SCHEMA pgmq TO {name}; GRANT ALL ON pgmq.meta TO {name}"
        ))
        .await;

    let bus = bus_at(&url).await;
    bus.send_all([Job(1), Job(2)]).await.unwrap();

    let archive = "SELECT pgmq.archive('jobs', msg_id) FROM pgmq.read('jobs', 30, 1)";
    let pool = busway_postgres::sqlx::PgPool::connect_lazy(url.as_str()).unwrap();
    busway_postgres::sqlx::raw_sql(archive).execute(&pool).await.unwrap();
    handles(&bus, 2).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs pgmq 1.5 at PGMQ_EXTENSION_URL"]
async fn an_earlier_installation_in_plain_sql_is_named() {
    let database = database().await;
    pgmq::install::install_sql_from_embedded(&database.pool).await.unwrap();

    let findings = format!("{:?}", database.transport().await.diagnose().await.unwrap());

    assert!(findings.contains("`CREATE EXTENSION pgmq` fails here; leave that out"), "{findings}");
}
