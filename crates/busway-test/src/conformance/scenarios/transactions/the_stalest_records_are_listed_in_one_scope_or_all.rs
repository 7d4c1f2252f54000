use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let store = rig.store().await?;
    for (scope, name, value) in [
        ("b", "3", "x"),
        ("a", "2", ""),
        ("a", "9", "x"),
        ("a", "1", "x"),
        ("b", "0", "x"),
        ("b", "3", "y"),
    ] {
        rig.change(write(RecordKey::named("saga", scope, name), 0, value)).await?;
        sleep(millis(3)).await;
    }
    rig.change(write(named("of another kind"), 0, "x")).await?;

    for (scope, max, expected) in
        [(None, 9, "a9 a1 b0 b3"), (None, 2, "a9 a1"), (Some("b"), 9, "b0 b3")]
    {
        let page = store.scan(&Scan::stalest("saga", scope, max)).await?;
        let names = page.records.iter().map(|one| format!("{}{}", one.scope, one.name));
        assert_eq!(Vec::from_iter(names).join(" "), expected);
        assert!(page.records.iter().all(|one| one.written.is_some()));
    }
    Ok(())
}
