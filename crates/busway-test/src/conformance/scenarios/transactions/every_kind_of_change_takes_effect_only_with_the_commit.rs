use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (timed, grouped) = (rig.list().await?, rig.grouped("bus/.outbox").await?);
    let (store, (relay, worker)) = (&*timed.store, (timed.open().await?, grouped.open().await?));
    timed.change(add_keyed("seat", Due::After(AN_HOUR), 0)).await?;
    let [hashed, named] = both_keys();

    for commits in [false, true] {
        let (mut transaction, first) =
            store.begin(&[write(hashed.clone(), 1, "").expecting(0)]).await?;
        assert_eq!(first, [Made]);
        let scheduled = [cancel("seat"), add(Due::Now, 1), timed.guarded(0, Due::Now, 2)];
        for changes in [
            Changes::Records(&[write(named.clone(), 1, "").expecting(0)]),
            Changes::Timed(timed.list.name(), &scheduled),
            Changes::Grouped(grouped.list.name(), &in_groups(&[("a", 3)])),
        ] {
            let answers = apply(store, changes, Some(transaction.connection())).await?;
            assert!(answers.iter().all(|answer| *answer == Made), "{answers:?}");
        }
        try_join!(relay.expect_nothing_for(QUIET), worker.expect_nothing_for(QUIET))?;
        if commits {
            transaction.commit().await?;
        }
    }

    assert_eq!(sorted(numbers(&relay.take(2).await?)), [1, 2]);
    assert_eq!(numbers(&worker.take(1).await?), [3]);
    assert_eq!([timed.count().await?, grouped.count().await?], [2, 1]);
    for key in [hashed, named] {
        assert_eq!(rig.change(RecordChange::read(key)).await?, Found(Record::new(1, "")));
    }
    Ok(())
}
