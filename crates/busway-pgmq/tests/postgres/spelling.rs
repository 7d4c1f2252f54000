//! `jsonb` keeps a body's value, and Busway gives back its bytes.

use std::collections::BTreeMap;
use std::time::Duration;

use busway::Headers;
use busway::envelope::MAX_HEADER_BYTES;
use busway::prelude::*;
use busway::transport::{Admin, Delivery, Outcome, Remedy, Successor, Transport};
use tokio::sync::mpsc;

use crate::support::*;

fn bodies() -> Vec<String> {
    let keys = |count: u32| Vec::from_iter((0..count).rev().map(|n| format!(r#""{n}":{n}"#)));
    let written = [
        r#"{"type":"Stock","data":{"10":2,"5":[{"z":1,"y":{"b":[],"a":{}}},{"y":2,"z":3}]}}"#,
        r#"{"é":1,"zz":2,"":3,"a":"{\"b\":1, \"a\":[\\"}"#,
        r#"["\b\f\n\r\t\u0001\u000b\u001f",1.50,-0.25,340282366920938463463374607431768211455]"#,
        r#"{"\n\n":1,"abc":2}"#,
        r#"{"b":1,"a":2,"b":3}"#,
        "[1e16,1e-7,1E2,1e308]",
        "[1e999]",
        "-0.0",
        "[-0]",
        r#""\u00e9\/\u000a\u001F\ud83d\ude00""#,
        " {\n  \"b\": 1,\n  \"a\": 2\n}\n",
        "7",
    ];
    let wide = [11, 20_000].map(|count| format!("{{{}}}", keys(count).join(",")));
    let long_copy = format!(r#"[1e16,"{}"]"#, "x".repeat(MAX_HEADER_BYTES));
    written.map(String::from).into_iter().chain(wide).chain([long_copy]).collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_body_keeps_its_bytes_through_release_retry_death_and_replay() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    let replace = |delivery: &Delivery, successor| Outcome::Replace {
        original: Box::new(delivery.envelope.clone()),
        successors: vec![successor],
    };

    for body in bodies() {
        let sent = job(&body);
        let check = |mut deliveries: Vec<Delivery>| {
            assert_eq!(str::from_utf8(&deliveries[0].envelope.body).unwrap(), body);
            assert_eq!(deliveries[0].envelope.headers, sent.envelope.headers);
            deliveries.remove(0)
        };
        transport.send(std::slice::from_ref(&sent), None).await.remove(0).unwrap();
        settle(&*receiver, &check(take(&*receiver).await), Outcome::Release).await;
        let retry = Successor::Retry { after: Duration::ZERO, stamp: Headers::new() };
        for successor in [retry, Successor::Dead { stamp: Headers::new() }] {
            let delivery = check(take(&*receiver).await);
            settle(&*receiver, &delivery, replace(&delivery, successor)).await;
        }
        let mut letters = transport.dead_letters("jobs").await.unwrap();
        let letter = check(letters.next(1).await.unwrap());
        letters.settle(std::slice::from_ref(&letter.receipt), Remedy::Replay).await.unwrap();
        settle(&*receiver, &check(take(&*receiver).await), Outcome::Done).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn other_readers_see_ordinary_json_and_headers_within_the_limit() {
    let database = TestDatabase::new().await;
    let (transport, _receiver) = database.jobs().await;

    for body in bodies() {
        transport.send(&[job(&body)], None).await.remove(0).unwrap();
        let read = format!(
            "SELECT message = $body${body}$body$::jsonb AND {MAX_HEADER_BYTES} >= ( \
                 SELECT sum(length(key || value)) FROM jsonb_each_text(headers) \
             ) FROM pgmq.read('jobs', 3600, 1)"
        );
        assert_eq!(database.ask(&read).await, "t", "{body}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_body_that_is_edited_in_sql_arrives_as_edited() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    let sent = [r#"{"b":1,"a":2}"#, r#"{"b":1e2,"a":2}"#, r#"{"c":1,"b":2}"#];
    transport.send(&sent.map(job), None).await;

    database.run(r#"UPDATE pgmq.q_jobs SET message = message || '{"a": 9}'"#).await;

    let bodies = take(&*receiver).await.into_iter().map(|delivery| delivery.envelope.body);
    let edited = [r#"{"b":1,"a":9}"#, r#"{"a": 9, "b": 100}"#, r#"{"a": 9, "b": 2, "c": 1}"#];
    assert_eq!(Vec::from_iter(bodies), edited);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Command)]
#[message(reply = Report)]
#[serde(tag = "type", content = "data")]
enum Report {
    Stock(BTreeMap<u32, u128>),
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_tag_stays_ahead_of_its_content_in_packs_lines_the_waiting_list_and_replies() {
    let database = TestDatabase::new().await;
    let bus = Bus::builder(database.transport().await).packing().await.unwrap();
    let (seen, mut handled) = mpsc::unbounded_channel();
    let echo = move |report: Report| std::future::ready(seen.send(report.clone()).map(|()| report));
    let plain = Endpoint::new("plain").handle(echo.clone());
    let _worker = bus.start([plain, Endpoint::new("lined").handle(echo).ordered()]).await.unwrap();
    let report = || Report::Stock([(5, 2), (10, u128::MAX)].into());

    for endpoint in ["plain", "lined"] {
        bus.send_all([report(), report(), report()]).to(endpoint).await.unwrap();
        let keyed = bus.send(report()).to(endpoint).schedule_key(endpoint);
        keyed.after(Duration::from_millis(1)).await.unwrap();
        assert_eq!(bus.request(report()).to(endpoint).await.unwrap(), report());
        for _ in 0..5 {
            assert_eq!(in_time(handled.recv()).await, Some(report()));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn json_that_begins_with_a_byte_order_mark_is_sent_and_packed() {
    let database = TestDatabase::new().await;
    let bus = Bus::builder(database.transport().await).packing().await.unwrap();
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();

    let bodies = ["1", "\u{feff}2", "3"].map(Into::into);
    bus.admin().send_json("Job", bodies).to("jobs").await.unwrap();

    assert_eq!(handled.next(3).await, [1, 2, 3]);
}
