use std::time::{Duration, UNIX_EPOCH};

use busway::store::{Keyed, Store, WaitingChange};
use busway::transport::{Outcome, Receiver};

use crate::receivers::{Rig, Source};
use crate::support::*;
use crate::waiting::add;

/// A name with slashes, of which another bus's name is an extension.
const OLD: &str = "postgres://host/shop";
const OTHER: &str = "postgres://host/shop/2";

fn keyed(key: &str, body: &str) -> Keyed {
    Keyed { key: key.into(), envelope: job(body).envelope }
}

async fn backlogs(store: &dyn Store) -> Vec<(String, u64)> {
    let all = store.backlogs().await.unwrap();
    all.into_iter().map(|backlog| (backlog.bus, backlog.messages)).collect()
}

async fn move_all(store: &dyn Store) -> usize {
    let mut moved = 0;
    loop {
        match store.move_backlog(OLD, "bus", 2).await.unwrap() {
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
async fn a_backlog_moves_whole_and_leaves_other_buses_alone() {
    let database = TestDatabase::new().await;
    let Rig { store, receiver, .. } = Rig::open(&database, Source::Waiting).await;
    let tick = |hour| WaitingChange::Tick {
        name: "report".into(),
        tick: UNIX_EPOCH + HOUR * hour,
        envelope: job("0").envelope,
    };
    let old =
        [add(None, Duration::ZERO, "1"), add(Some("a"), HOUR, "2"), add(Some("b"), HOUR, "3")];
    store.change_waiting(OLD, &[&old[..], &[tick(1)]].concat()).await.unwrap();
    store.change_waiting("bus", &[add(Some("b"), HOUR, "4")]).await.unwrap();
    let park = "INSERT INTO busway.parked (vt, bus, headers, message) VALUES (now()";
    database.run(&format!("{park}, '{OLD}', '{{}}', '5')")).await;
    for list in [format!("{OLD}/jobs"), format!("{OLD}/.outbox"), format!("{OTHER}/jobs")] {
        store.lines().unwrap().append(&list, &[keyed("k", "6"), keyed("k", "7")]).await.unwrap();
    }
    let due = store.scheduled(OLD, 1).await.unwrap()[0].due;
    assert_eq!(backlogs(&*store).await, [("bus".into(), 1), (OLD.into(), 8), (OTHER.into(), 2)]);

    assert_eq!(move_all(&*store).await, 8);

    assert_eq!(backlogs(&*store).await, [("bus".into(), 8), (OTHER.into(), 2)]);
    let scheduled = store.scheduled("bus", 9).await.unwrap();
    assert_eq!((&*scheduled[0].key, scheduled[0].due), ("a", due));
    assert_eq!(scheduled[1].envelope.body, "4");
    assert_eq!(store.parked("bus").await.unwrap().next(9).await.unwrap()[0].envelope.body, "5");
    expect(&*receiver, &["1"]).await;
    assert_eq!(store.change_waiting("bus", &[tick(2)]).await.unwrap(), [true]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_moved_line_goes_ahead_of_all_newer_messages_but_one_that_has_begun() {
    let database = TestDatabase::new().await;
    let Rig { store, receiver, .. } = Rig::open(&database, Source::Lines).await;
    let (lines, old) = (store.lines().unwrap(), format!("{OLD}/jobs"));
    let line = |bodies: &[&str]| Vec::from_iter(bodies.iter().map(|body| keyed("k", body)));

    for has_begun in [false, true] {
        lines.append(&old, &line(&["1", "2", "3", "4", "5"])).await.unwrap();
        lines.append("bus/jobs", &line(&["6", "7"])).await.unwrap();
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
    lines.append_in(&mut *committed, &old, &line(&["8"])).await.unwrap();
    committed.commit().await.unwrap();
    assert_eq!(move_all(&*store).await, 1);
    expect(&*receiver, &["8"]).await;
}
