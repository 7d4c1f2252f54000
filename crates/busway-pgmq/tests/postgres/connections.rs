mod scarce;

use std::net::TcpListener;

use busway::Bus;
use busway_pgmq::PgmqTransport;
use busway_postgres::sqlx::postgres::PgPoolOptions;

use crate::support::*;

const OURS: &str =
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'busway'";

#[tokio::test]
async fn a_closed_port_is_named_without_the_password() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("postgres://shop:hunter2@127.0.0.1:{port}/shop");

    let error = format!("{:?}", PgmqTransport::connect(&url).await.unwrap_err());

    assert!(error.contains(&format!("127.0.0.1:{port}")) && error.contains("refused"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn no_password_shows_in_an_error_or_in_debug_output() {
    let database = TestDatabase::new().await;
    let shown = format!("{:?}", database.transport().await);
    assert!(!shown.contains(&format!(":{}@", database.url.password().unwrap())), "{shown}");

    let mut url = database.url.clone();
    url.set_password(Some("hunter2")).unwrap();
    let error = PgmqTransport::connect(url.as_str()).await.unwrap_err().to_string();
    assert!(error.contains("password authentication failed") && !error.contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn fifty_endpoints_share_a_few_connections_and_none_of_the_pool() {
    let database = TestDatabase::new().await;
    let pool =
        PgPoolOptions::new().max_connections(1).connect(database.url.as_str()).await.unwrap();
    let _the_whole_pool = pool.acquire().await.unwrap();
    let bus = Bus::builder(PgmqTransport::from_pool(pool)).await.unwrap();
    let (endpoints, handled): (Vec<_>, Vec<_>) =
        (0..50).map(|n| recording(&format!("e{n}"))).unzip();
    let _worker = bus.start(endpoints).await.unwrap();

    bus.publish_all((0..10).map(Notice)).await.unwrap();

    for mut handled in handled {
        assert_eq!(handled.next(10).await, Vec::from_iter(0..10));
    }
    let connections: u32 = database.ask(&format!("SELECT count(*) {OURS}")).await.parse().unwrap();
    assert!((2..=12).contains(&connections), "{connections} connections");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_message_sent_while_the_listener_was_away_ends_the_wait() {
    let database = TestDatabase::new().await;
    let (_transport, receiver) = database.jobs().await;

    database.run("SET LOCAL busway.quiet = on; SELECT pgmq.send('jobs', '1'::jsonb)").await;
    let end = format!("SELECT count(pg_terminate_backend(pid)) {OURS} AND query LIKE 'LISTEN%'");
    assert_eq!(database.ask(&end).await, "1");

    assert_eq!(take(&*receiver).await[0].envelope.body, "1");
}
