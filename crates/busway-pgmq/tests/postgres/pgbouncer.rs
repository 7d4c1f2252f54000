use std::time::Duration;

use busway::prelude::*;
use busway_pgmq::PgmqTransport;
use busway_postgres::sqlx::postgres::PgConnectOptions;
use busway_postgres::sqlx::{self, ConnectOptions, Row};

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
struct Flaky;

#[derive(Serialize, Deserialize, Command)]
#[message(reply = u64)]
struct Double(u64);

async fn fails_once(_: Flaky, ctx: Context) -> Result<(), BoxError> {
    if ctx.attempt() == 1 {
        return Err("not yet".into());
    }
    Ok(ctx.publish(Notice(1002)).await?)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's and PgBouncer's programs"]
async fn everything_works_in_transaction_mode_and_leaves_nothing_on_a_backend() {
    let server = Server::reserve();
    server.up(&["postgres"]);
    let url = server.up(&["pgbouncer"]);
    let bus = Bus::builder(PgmqTransport::connect(url.as_str()).await.unwrap()).await.unwrap();
    let (endpoint, mut handled) = recording("jobs");
    let endpoint = endpoint.handle(fails_once).retry(Ladder::new([Duration::from_millis(10)]));
    let worker = bus.start(endpoint.idempotent()).await.unwrap();

    bus.send_all((0..1000).map(Job)).await.unwrap();
    bus.send(Job(1000)).after(Duration::from_millis(50)).await.unwrap();
    bus.publish(Notice(1001)).after(Duration::from_millis(50)).await.unwrap();
    bus.send(Flaky).await.unwrap();
    bus.send(Job(0)).after(HOUR).schedule_key("later").await.unwrap();

    assert!(bus.cancel("later").await.unwrap());
    assert_eq!(handled.next(1003).await, Vec::from_iter(0..1003));
    worker.shutdown().await.unwrap();

    async fn double(Double(number): Double, _: Tx) -> Result<u64, BoxError> {
        Ok(number * 2)
    }
    let worker = bus.start(Endpoint::new("doubler").handle(double).ordered()).await.unwrap();
    for number in 0..5 {
        assert_eq!(bus.request(Double(number)).await.unwrap(), number * 2);
    }
    worker.shutdown().await.unwrap();

    let options = PgConnectOptions::from_url(&url).unwrap().extra_float_digits(None);
    let mut application = options.connect().await.unwrap();
    let leftovers = "SELECT (SELECT count(*) FROM pg_listening_channels()) \
        + (SELECT count(*) FROM pg_prepared_statements) \
        + (SELECT count(*) FROM pg_settings WHERE source = 'session' AND category LIKE 'Query%')";
    for _each_backend in 0..4 {
        let row = sqlx::raw_sql(leftovers).fetch_one(&mut application).await.unwrap();
        assert_eq!(row.get::<i64, _>(0), 0);
    }
}
