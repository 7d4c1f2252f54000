use busway::envelope::MAX_BODY_BYTES;
use busway::transport::{Accepted, BrokerErrorKind, Outcome, QueueSpec, Runtime, Setup, Transport};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_body_that_jsonb_refuses_fails_alone() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    let bodies = ["1", r#""\u0000""#, "2", "1e999999", "{", "3", r#""\ud800""#, "4"];

    let results = transport.send(&bodies.map(job), None).await;

    for (body, result) in bodies.iter().zip(results) {
        let expected = body.parse::<u8>().map(|_| Accepted::Stored);
        assert_eq!(
            result.map_err(|e| e.kind()),
            expected.or(Err(BrokerErrorKind::Refused)),
            "{body}"
        );
    }
    let stored = take(&*receiver).await.into_iter().map(|delivery| delivery.envelope.body);
    assert_eq!(Vec::from_iter(stored), ["1", "2", "3", "4"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn the_spaces_that_jsonb_adds_take_no_body_past_the_limit() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    let body = format!(r#"["{}",1,2,3]"#, "x".repeat(MAX_BODY_BYTES - 10));

    transport.send(&[job(&body)], None).await.remove(0).unwrap();

    assert!(take(&*receiver).await[0].envelope.body == body);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_receipt_from_a_dropped_queue_misses_the_row_that_has_its_id_now() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    transport.send(&[job("1")], None).await.remove(0).unwrap();
    let old = take(&*receiver).await.remove(0);

    database.run("SELECT pgmq.drop_queue('jobs')").await;
    assert_eq!(receiver.fetch(1).await.unwrap_err().kind(), BrokerErrorKind::Missing);
    let missing = transport.send(&[job("2")], None).await.remove(0).unwrap_err();
    assert_eq!(missing.kind(), BrokerErrorKind::Missing);

    transport.declare(&QueueSpec::new("jobs"), Setup::Create).await.unwrap();
    transport.send(&[job("2")], None).await.remove(0).unwrap();
    settle(&*receiver, &old, Outcome::Done).await;
    assert_eq!(database.ask("SELECT msg_id || ':' || message::text FROM pgmq.q_jobs").await, "1:2");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_subscriber_whose_queue_was_dropped_misses_no_later_event() {
    let database = TestDatabase::new().await;
    let bus = database.bus().await;
    database.run("SELECT busway.declare_queue('audit', ARRAY['Notice'])").await;
    database.run("SELECT pgmq.drop_queue('audit')").await;

    bus.publish(Notice(1)).await.unwrap();

    assert_eq!(database.ask("SELECT queue_length FROM pgmq.metrics('audit')").await, "1");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn plans_made_on_an_empty_queue_do_not_read_a_large_one_through() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    database
        .run("ALTER TABLE pgmq.q_jobs SET (autovacuum_enabled = off); ANALYZE pgmq.q_jobs")
        .await;
    let cycle = async || {
        transport.send(&[job("1"), job("2")], None).await;
        let taken = take(&*receiver).await;
        assert!(
            receiver
                .renew(std::slice::from_ref(&taken[0].receipt), Runtime::Application)
                .await
                .unwrap()
                .lost
                .is_empty()
        );
        settle(&*receiver, &taken[0], Outcome::Release).await;
        settle(&*receiver, &taken[1], Outcome::Done).await;
        settle(&*receiver, &take(&*receiver).await[0], Outcome::Done).await;
    };
    cycle().await;
    let delay = "SELECT now() + interval '1 day' FROM generate_series(1, 20000)";
    database.run(&format!("INSERT INTO pgmq.q_jobs (vt) {delay}")).await;
    cycle().await;

    // A backend reports what it read no later than when it ends.
    let ours =
        "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'busway'";
    database.run(&format!("SELECT pg_terminate_backend(pid, 30000) {ours}")).await;
    let read =
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'q_jobs'";
    let read: u32 = database.ask(read).await.parse().unwrap();
    assert!((1..1000).contains(&read), "{read} rows were read");
}
