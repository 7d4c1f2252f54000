use std::net::TcpListener;

use busway::transport::{BrokerErrorKind, Setup, Transport};
use busway_pgmq::PgmqTransport;
use busway_postgres::sqlx::{self, PgConnection};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn the_parameters_of_other_clients_and_of_hosts_connect() {
    let database = TestDatabase::new().await;
    for parameters in [
        "connect_timeout=10&keepalives=1&keepalives_idle=30&target_session_attrs=read-write",
        "pgbouncer=true&connection_limit=1&pool_timeout=20&schema=public",
        "channel_binding=prefer&gssencmode=disable&client_encoding=utf8",
        "supa=base-pooler.x",
        "ApplicationName=shop&prepareThreshold=0&currentSchema=public&ssl=false",
        "pool_max_conns=5&statement_timeout=60000&TimeZone=UTC",
    ] {
        let connected = PgmqTransport::connect(&format!("{}?{parameters}", database.url)).await;
        assert!(connected.is_ok(), "{parameters}: {connected:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_schema_a_timeout_and_a_limit_reach_handlers_transactions() {
    let database = TestDatabase::new().await;
    let url = format!("{}?schema=shop&statement_timeout=90000&connection_limit=3", database.url);
    let store = PgmqTransport::connect(&url).await.unwrap().store().unwrap();
    let transactions = store.prepare(Setup::Create).await.unwrap().transactions.unwrap();

    let (mut transaction, _) = store.begin(&[]).await.unwrap();

    let settings = "SELECT concat_ws(' ', current_setting('search_path'), \
        current_setting('statement_timeout'), current_setting('lock_timeout'))";
    let connection = transaction.connection().downcast_mut::<PgConnection>().unwrap();
    let settings: String = sqlx::query_scalar(settings).fetch_one(connection).await.unwrap();
    assert_eq!((&*settings, transactions.capacity), ("shop 90s 0", 3));
}

#[tokio::test]
async fn protection_that_cannot_be_given_is_refused_by_name_with_its_equivalent() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    for (name, value, equivalent) in [
        ("channel_binding", "require", "sslmode=verify-full"),
        ("gssencmode", "require", "sslmode=verify-full"),
        ("require_auth", "scram-sha-256", "sslmode=verify-full"),
        ("ssl_min_protocol_version", "TLSv1.3", "on the server"),
        ("sslpassword", "hunter2", "not encrypted"),
    ] {
        let url = format!("postgres://shop@{address}/shop?sslmode=require&{name}={value}");
        let error = PgmqTransport::connect(&url).await.unwrap_err();
        let text = error.to_string();
        assert_eq!(error.kind(), BrokerErrorKind::Refused, "{text}");
        assert!(text.contains(name) && text.contains(equivalent), "{text}");
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn connect_timeout_bounds_the_wait_for_a_silent_server() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://shop@{}/shop?connect_timeout=1", silent.local_addr().unwrap());
    let error = PgmqTransport::connect(&url).await.unwrap_err().to_string();
    assert!(error.contains("no answer in 1s"), "{error}");
}
