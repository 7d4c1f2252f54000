use std::time::Duration;

use busway::Headers;
use busway::transport::{Admin, Outcome, Remedy, Successor};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn sql_sends_and_publishes_wake_a_worker() {
    let database = TestDatabase::new().await;
    let (endpoint, mut handled) = recording("jobs");
    let _worker = database.bus().await.start(endpoint.poll(HOUR)).await.unwrap();

    let times = ["now()", "now() - interval '1 day'", "now() + interval '0.2 s'", "'-infinity'"];
    for (number, time) in (0..).zip(times) {
        let headers = r#"'{"type": "Job"}'::jsonb"#;
        let send =
            format!("SELECT pgmq.send('jobs', '{number}', {headers}, ({time})::timestamptz)");
        database.run(&send).await;
        assert_eq!(handled.next(1).await, [number]);
    }

    assert_eq!(database.ask("SELECT busway.publish('Unheard', '8')").await, "0");
    assert_eq!(database.ask("SELECT busway.publish('Notice', '9')").await, "1");
    assert_eq!(handled.next(1).await, [9]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn pgmq_counts_and_reads_what_a_bus_sends() {
    let database = TestDatabase::new().await;
    let bus = database.bus().await;
    database.run("SELECT busway.declare_queue('audit', ARRAY['Notice'])").await;

    bus.publish(Notice(7)).await.unwrap();
    bus.send_all([Job(1), Job(2)]).to("eu--west-1").await.unwrap();

    let read = "SELECT (headers ->> 'type') || message::text FROM pgmq.read('audit', 30, 1)";
    assert_eq!(database.ask(read).await, "Notice7");
    assert_eq!(database.ask("SELECT queue_length FROM pgmq.metrics('eu-~west-1')").await, "2");
    assert_eq!(database.ask("SELECT sum(queue_length) FROM pgmq.metrics_all()").await, "3");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn headers_of_any_json_survive_retry_death_and_replay() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    let object = r#"{"n": 1.50, "no": null, "tags": ["a", {"b": true}]}"#;

    for (sent, kept) in [
        (format!("'{object}'"), object),
        ("'[1, 2]'".into(), r#"{"busway-foreign-headers": [1, 2]}"#),
        (r#"'"id"'"#.into(), r#"{"busway-foreign-headers": "id"}"#),
        ("'null'".into(), "{}"),
        ("NULL".into(), "{}"),
    ] {
        database.run(&format!("SELECT pgmq.send('jobs', NULL::jsonb, {sent}::jsonb)")).await;
        let stamp = || Headers::from_iter([("busway-attempts", "1")]);
        let mut ids = Vec::new();
        for successor in [
            Successor::Retry { after: Duration::ZERO, stamp: stamp() },
            Successor::Dead { stamp: stamp() },
        ] {
            let delivery = take(&*receiver).await.remove(0);
            ids.push(delivery.envelope.id().unwrap().to_owned());
            let original = Box::new(delivery.envelope.clone());
            let outcome = Outcome::Replace { original, successors: vec![successor] };
            settle(&*receiver, &delivery, outcome).await;
        }
        let mut letters = transport.dead_letters("jobs").await.unwrap();
        let letter = letters.next(1).await.unwrap().remove(0);
        letters.settle(std::slice::from_ref(&letter.receipt), Remedy::Replay).await.unwrap();

        assert_eq!(database.ask("SELECT headers - 'id' FROM pgmq.q_jobs").await, kept);
        let replayed = take(&*receiver).await.remove(0);
        assert_eq!(ids, [replayed.envelope.id().unwrap(); 2]);
        settle(&*receiver, &replayed, Outcome::Done).await;
    }
}
