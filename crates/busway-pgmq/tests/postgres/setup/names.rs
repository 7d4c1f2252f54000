use busway::Bus;

use crate::support::*;

/// Starts each in turn, and checks that each has a queue of its own with an index of due times.
async fn work_side_by_side(database: &TestDatabase, bus: &Bus, names: &[&str]) {
    let mut workers = Vec::new();
    for name in names {
        let (endpoint, handled) = recording(name);
        workers.push((bus.start(endpoint).await.unwrap(), handled));
    }
    for (number, (name, (_, handled))) in (0..).zip(names.iter().zip(&mut workers)) {
        bus.send(Job(number)).to(*name).await.unwrap();
        assert_eq!(handled.next(1).await, [number]);
        let indexes = format!(
            "SELECT count(*) FROM pg_indexes WHERE tablename = 'q_{name}' AND indexdef LIKE '%(vt)'"
        );
        assert_eq!(database.ask(&indexes).await, "1", "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn an_endpoint_may_have_the_name_of_anothers_index() {
    let database = TestDatabase::new().await;
    let bus = database.bus().await;
    work_side_by_side(&database, &bus, &["billing", "billing_pkey", "billing_vt_idx"]).await;
    let longest_first = ["mail_pkey", "mail_vt_idx", "mail_msg_id_seq", "mail", "mail_pkey1"];
    work_side_by_side(&database, &bus, &longest_first).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn the_name_of_anothers_sequence_is_refused_with_the_cause() {
    let database = TestDatabase::new().await;
    let (_transport, _receiver) = database.jobs().await;
    let bus = database.bus().await;

    let error = bus.start(recording("jobs_msg_id_seq").0).await.unwrap_err().to_string();

    assert!(error.contains("another queue's sequence; give the endpoint another name"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn endpoints_that_the_first_release_made_keep_their_messages_and_get_their_index() {
    let database = TestDatabase::new().await;
    pgmq::install::install_sql_from_embedded(&database.pool).await.unwrap();
    database.install_first_release().await;
    let declare = "SELECT busway.declare_queue(unnest(ARRAY['jobs_vt_idx', 'jobs_pkey', 'jobs']))";
    database.run(declare).await;
    database.run(r#"SELECT pgmq.send('jobs_pkey', '7'::jsonb, '{"type": "Job"}'::jsonb)"#).await;

    let bus = database.bus().await;

    work_side_by_side(&database, &bus, &["jobs", "jobs_vt_idx"]).await;
    let (endpoint, mut handled) = recording("jobs_pkey");
    let _worker = bus.start(endpoint).await.unwrap();
    assert_eq!(handled.next(1).await, [7]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_retired_endpoint_leaves_nothing() {
    let database = TestDatabase::new().await;
    let bus = database.bus().await;
    bus.start(recording("jobs").0).await.unwrap().shutdown().await.unwrap();

    database.run("SELECT busway.retire_queue('jobs')").await;

    let left = "SELECT (SELECT count(*) FROM pgmq.meta) + (SELECT count(*) FROM busway.subscriptions) \
                + (SELECT count(*) FROM pg_class WHERE relname LIKE '%jobs%')";
    assert_eq!(database.ask(left).await, "0");
}
