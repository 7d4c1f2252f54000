use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let store = rig.store().await?;
    let key = |kind, scope, number: u128| RecordKey::named(kind, scope, number.to_string());
    let mut writes = Vec::from_iter((0..300).map(|n| write(key("job", "ours", n), n, "value")));
    writes.extend([
        write(key("job", "ours", 300), 300, "").expiring_in(millis(1)),
        write(key("job", "ours-too", 301), 301, ""),
        write(key("jobs", "ours", 302), 302, ""),
    ]);
    apply(&*store, Changes::Records(&writes), None).await?;
    sleep(millis(20)).await;

    let (mut scan, mut found) = (Scan::of("job", "ours", 40), BTreeSet::new());
    loop {
        let page = store.scan(&scan).await?;
        for one in page.records {
            assert_eq!((&*one.scope, &*one.record.value), ("ours", "value"));
            assert_eq!(one.name, one.record.version.to_string());
            found.insert(one.record.version);
        }
        let Some(next) = page.next else { break };
        scan.after = Some(next);
    }

    assert_eq!(found, BTreeSet::from_iter(0..300));
    Ok(())
}
