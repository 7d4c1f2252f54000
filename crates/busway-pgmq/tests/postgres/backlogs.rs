use busway::store::{Changes, GroupedEntry, List, Store};
use busway::transport::{Outcome, Receiver};
use busway_test::conformance::StoreExt;

use crate::receivers::{Rig, Source};
use crate::support::*;

fn keyed(key: &str, body: &str) -> GroupedEntry {
    GroupedEntry::new(key.into(), job(body).envelope)
}

async fn move_all(store: &dyn Store) -> usize {
    let [old, new] = ["old/jobs", "bus/jobs"].map(|name| List::Grouped(name.into()));
    let mut moved = 0;
    loop {
        match store.move_messages(&old, &new, 2).await.unwrap() {
            0 => return moved,
            more @ ..=2 => moved += more,
            too_many => panic!("{too_many} were moved at once"),
        }
    }
}

async fn expect(receiver: &dyn Receiver, bodies: &[&str]) {
    for body in bodies {
        let head = take(receiver).await.remove(0);
        assert_eq!(head.envelope.body, body);
        settle(receiver, &head, Outcome::Done).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_moved_line_goes_ahead_of_all_newer_messages_but_one_that_has_begun() {
    let database = TestDatabase::new().await;
    let Rig { store, receiver, .. } = Rig::open(&database, Source::Lines).await;
    let line = |bodies: &[&str]| Vec::from_iter(bodies.iter().map(|body| keyed("k", body)));

    for has_begun in [false, true] {
        store.append("old/jobs", &line(&["1", "2", "3", "4", "5"])).await.unwrap();
        store.append("bus/jobs", &line(&["6", "7"])).await.unwrap();
        let begun = if has_begun { take(&*receiver).await.pop() } else { None };

        assert_eq!(move_all(&*store).await, 5);

        if let Some(begun) = begun {
            assert!(receiver.fetch(9).await.unwrap().is_empty());
            settle(&*receiver, &begun, Outcome::Done).await;
        }
        expect(&*receiver, &["1", "2", "3", "4", "5"]).await;
        expect(&*receiver, if has_begun { &["7"] } else { &["6", "7"] }).await;
    }

    let mut committed = database.pool.begin().await.unwrap();
    store
        .apply(Changes::Grouped("old/jobs", &line(&["8"])), Some(&mut *committed))
        .await
        .remove(0)
        .unwrap();
    committed.commit().await.unwrap();
    assert_eq!(move_all(&*store).await, 1);
    expect(&*receiver, &["8"]).await;
}
