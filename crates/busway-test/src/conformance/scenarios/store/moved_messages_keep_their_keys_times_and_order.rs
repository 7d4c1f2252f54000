use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (old, new) = (rig.list_of("amqp://old/shop").await?, rig.list_of("memory:shop").await?);
    let due = rig.this_millisecond() + AN_HOUR;
    old.change(add(Due::Now, 0)).await?;
    let relay = old.open().await?;
    relay.replace(&relay.take_one().await?, [dead(&[])]).await?;
    old.change_all(&[
        add(Due::Now, 1),
        add_keyed("kept", Due::At(due), 2),
        add_keyed("both", Due::At(due), 3),
    ])
    .await?;
    new.change(add_keyed("both", Due::After(AN_HOUR * 2), 4)).await?;
    let (old_lines, new_lines) = (rig.grouped("old/jobs").await?, rig.grouped("new/jobs").await?);
    old_lines.append(&[("a", 5), ("a", 6), ("a", 7)]).await?;
    let listed = old.store.queues().await?;
    assert!([&old, &new, &old_lines].iter().all(|one| listed.contains(&one.list)), "{listed:?}");
    assert_eq!([old.count().await?, new.count().await?], [4, 1]);

    assert_eq!([old.move_to(&new).await?, old_lines.move_to(&new_lines).await?], [4, 3]);

    assert_eq!([old.count().await?, old_lines.count().await?, new.count().await?], [0, 0, 4]);
    assert_eq!(numbers(&read_to_end(new.parked().await?).await?), [0]);
    assert_eq!(numbers(&new.open().await?.take(1).await?), [1]);
    assert_eq!(one(new.peek(Peek::key("kept")).await?).due, due);
    assert_eq!(one(new.peek(Peek::key("both")).await?).envelope, numbered(4));
    let worker = new_lines.open().await?;
    for number in 5..=7 {
        let first = worker.take(1).await?;
        assert_eq!(numbers(&first), [number]);
        worker.end_all(&first, Outcome::Done).await?;
    }
    Ok(())
}
