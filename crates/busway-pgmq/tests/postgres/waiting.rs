use std::time::Duration;

use busway::store::{Answer, Changes, TimedChange, TimedEntry};
use busway::transport::{BrokerErrorKind, Due};
use busway_test::conformance::StoreExt;
use futures_util::stream::{FuturesUnordered, StreamExt};

use crate::receivers::{Rig, Source};
use crate::support::*;

pub(crate) fn add(key: Option<&str>, after: Duration, body: &str) -> TimedChange {
    let (key, envelope) = (key.map(str::to_owned), job(body).envelope);
    TimedChange::Add(TimedEntry::new(key, Due::After(after), envelope))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_held_key_and_a_refused_change_fail_no_other_change() {
    let database = TestDatabase::new().await;
    let store = Rig::open(&database, Source::Waiting).await.store;
    let keyed = |key| add(Some(key), HOUR, "1");
    let cancel = |key: &str| TimedChange::Cancel(key.into());
    store.change_timed("bus", &["cancelled", "replaced", "old"].map(keyed)).await.unwrap();
    let mut open = database.pool.begin().await.unwrap();
    let holding = [keyed("new"), cancel("cancelled"), keyed("replaced")];
    let held = store.apply(Changes::Timed("bus", &holding), Some(&mut *open)).await;
    assert!(held.iter().all(Result::is_ok));

    let mut unstorable = keyed("refused");
    if let TimedChange::Add(entry) = &mut unstorable {
        entry.envelope.headers.set("tenant", '\0');
    }
    let batch = [
        keyed("free"),
        keyed("new"),
        add(None, HOUR, "1"),
        keyed("cancelled"),
        keyed("old"),
        cancel("replaced"),
        unstorable,
    ];
    let answers = store.apply(Changes::Timed("bus", &batch), None).await;

    assert!(answers[1].as_ref().unwrap_err().to_string().contains("the schedule key \"new\""));
    let answers = Vec::from_iter(answers.into_iter().map(|answer| answer.map_err(|e| e.kind())));
    let made = || Ok(Answer::Made);
    let (held, refused) = (|| Err(BrokerErrorKind::Unavailable), Err(BrokerErrorKind::Refused));
    assert_eq!(answers, [made(), held(), made(), held(), made(), held(), refused]);
    assert_eq!(database.ask("SELECT count(*) FROM busway.waiting").await, "5");
    open.commit().await.unwrap();
    store.apply(Changes::Timed("bus", &[keyed("new")]), None).await.remove(0).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn sends_with_other_keys_go_on_while_one_waits_for_an_open_transaction() {
    let database = TestDatabase::new().await;
    let bus = database.bus().await;
    let send = |key: u64| bus.send(Job(key)).after(HOUR).schedule_key(key);
    let mut open = database.pool.begin().await.unwrap();
    send(0).in_tx(&mut open).await.unwrap();

    // They alternate, so that the batches mix the held key with free ones.
    let keys = (1..=10).flat_map(|key| [0, key]);
    let sends = keys.map(|key| async move { send(key).await.map(|_| key).unwrap() });
    let mut sends = FuturesUnordered::from_iter(sends);
    for _ in 1..=10 {
        assert_ne!(sends.next().await, Some(0));
    }
    open.commit().await.unwrap();

    assert_eq!(sends.collect::<Vec<_>>().await, [0; 10]);
    assert_eq!(database.ask("SELECT count(*) FROM busway.waiting").await, "11");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_replacement_that_is_due_sooner_wakes_the_relay() {
    let database = TestDatabase::new().await;
    let Rig { store, receiver, .. } = Rig::open(&database, Source::Waiting).await;
    store.change_timed("bus", &[add(Some("key"), HOUR * 24, "1")]).await.unwrap();
    in_time(receiver.wait(1, HOUR)).await.unwrap();
    assert!(receiver.fetch(1).await.unwrap().is_empty());

    let sooner = add(Some("key"), Duration::from_millis(200), "2");
    store.apply(Changes::Timed("bus", &[sooner]), None).await.remove(0).unwrap();

    assert_eq!(take(&*receiver).await[0].envelope.body, "2");
}
