use std::time::Duration;

use busway::prelude::*;
use busway::transport::{ReceiverOptions, Transport};
use busway_pgmq::PgmqTransport;

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
#[message(reply = u64)]
struct Double(u64);

async fn double(Double(number): Double, _: Tx, ctx: Context) -> Result<u64, BoxError> {
    ctx.publish(Notice(number)).await?;
    Ok(number * 2)
}

async fn start_fails(bus: &Bus) -> String {
    bus.start(recording("jobs").0).await.unwrap_err().to_string()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_role_that_owns_nothing_runs_endpoints_and_still_owns_nothing() {
    let database = TestDatabase::new().await;
    let url = database.granted_role().await;
    let bus = bus_at(&url).await;
    let (jobs, mut handled) = recording("jobs");
    let doubler = Endpoint::new("doubler").handle(double).ordered();
    let _worker = bus.start([jobs.idempotent(), doubler]).await.unwrap();

    assert_eq!(bus.request(Double(1)).await.unwrap(), 2);
    bus.send(Job(2)).after(Duration::from_millis(10)).schedule_key("soon").await.unwrap();

    assert_eq!(handled.next(2).await, [1, 2]);
    assert_eq!(risks_at(&url).await, "");
    let owned =
        format!("SELECT count(*) FROM pg_class WHERE relowner = '{}'::regrole", url.username());
    assert_eq!(database.ask(&owned).await, "0");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn without_the_right_to_declare_the_error_gives_the_owners_statement() {
    let database = TestDatabase::new().await;
    let url = database.granted_role().await;
    let revoke = format!("REVOKE ALL ON FUNCTION busway.declare_as_owner FROM {}", url.username());
    database.run(&revoke).await;
    let bus = bus_at(&url).await;

    let error = start_fails(&bus).await;

    let statement = error.split('`').find(|part| part.starts_with("SELECT")).expect(&error);
    database.run(statement).await;
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();
    bus.publish(Notice(1)).await.unwrap();
    assert_eq!(handled.next(1).await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_role_with_no_grants_is_told_where_they_are() {
    let database = TestDatabase::new().await;
    let url = database.role().await;
    for _before_and_after_the_set_up in 0..2 {
        let transport = PgmqTransport::connect(url.as_str()).await.unwrap();
        let error = Bus::builder(transport).await.unwrap_err().to_string();
        assert!(error.contains("permission denied") && error.contains("\"Roles\""), "{error}");
        database.bus().await;
    }
    assert!(risks_at(&url).await.contains("no rights on busway."));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn row_level_security_is_named_until_a_policy_opens_every_row() {
    let database = TestDatabase::new().await;
    let url = database.granted_role().await;
    database.run("SELECT busway.declare_queue('jobs', ARRAY['Notice'])").await;
    let transport = PgmqTransport::connect(url.as_str()).await.unwrap();
    let (receiver, bus) =
        (transport.receiver("jobs", ReceiverOptions::new(HOUR)).await.unwrap(), bus_at(&url).await);

    database.run("ALTER TABLE pgmq.q_jobs ENABLE ROW LEVEL SECURITY").await;

    let hidden = "row-level security hides every row of pgmq.q_jobs";
    assert!(start_fails(&bus).await.contains(hidden));
    assert!(risks_at(&url).await.contains(hidden));
    let error = receiver.fetch(1).await.unwrap_err().to_string();
    assert!(error.contains("turn row-level security off"), "{error}");

    database.run("CREATE POLICY few ON pgmq.q_jobs USING (msg_id < 0)").await;
    assert!(risks_at(&url).await.contains("can hide rows of pgmq.q_jobs"));

    database
        .run(&format!("CREATE POLICY busway ON pgmq.q_jobs TO {} USING (true)", url.username()))
        .await;
    assert_eq!(risks_at(&url).await, "");
    let (bus, (endpoint, mut handled)) = (bus_at(&url).await, recording("jobs"));
    let _worker = bus.start(endpoint).await.unwrap();
    bus.send(Job(1)).await.unwrap();
    assert_eq!(handled.next(1).await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn hidden_subscriptions_fail_a_publish_and_do_not_drop_it() {
    let database = TestDatabase::new().await;
    let transport = PgmqTransport::connect(database.granted_role().await.as_str()).await.unwrap();
    database.run("SELECT busway.declare_queue('jobs', ARRAY['Job'])").await;
    database.run("ALTER TABLE busway.subscriptions ENABLE ROW LEVEL SECURITY").await;
    let mut event = job("1");
    event.destination = busway::transport::Destination::Subscribers;

    let error = transport.send(&[event], None).await.remove(0).unwrap_err().to_string();

    assert!(error.contains("row-level security"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn an_unlogged_queue_is_a_risk() {
    let database = TestDatabase::new().await;
    let bus = database.bus().await;
    database.run("SELECT pgmq.create_unlogged('jobs'), pgmq.create_unlogged('not_ours')").await;

    let _worker = bus.start(recording("jobs").0).await.unwrap();

    let risks = risks_at(&database.url).await;
    assert!(risks.contains("unlogged pgmq.q_jobs; run `ALTER TABLE .. SET LOGGED`"), "{risks}");
}
