use busway::store::GroupChange;

use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.grouped("bus/jobs").await?;
    let worker = list.open().await?;
    list.append(&[("ab", 0), ("ab", 1), ("ab", 2)]).await?;
    worker.replace(&worker.take_one().await?, [retry(AN_HOUR, &[("nap", "1")])]).await?;
    assert_eq!(list.change_group(GroupChange::Wake("ab".into())).await?, Made);
    let woken = worker.take_one().await?;
    assert_eq!(woken.envelope.headers.get("nap"), Some("1"));
    worker.replace(&woken, [retry(AN_HOUR, &[])]).await?;
    list.append(&[("b%", 3), ("b%", 4), ("c", 5)]).await?;

    let counts = async |holding| {
        let groups = list.peek(Peek::groups(holding, 10)).await?;
        Ok::<_, BoxError>(Vec::from_iter(
            groups.iter().map(|it| format!("{} {}", it.key, it.count)),
        ))
    };
    assert_eq!(counts("").await?, ["ab 3", "b% 2", "c 1"]);
    assert_eq!(counts("%").await?, ["b% 2"]);
    let front = list.peek(Peek::group("ab", 2)).await?;
    assert_eq!(
        Vec::from_iter(front.iter().map(|it| &it.envelope.body)),
        [&numbered(0).body, &numbered(1).body]
    );

    while list.change_group(GroupChange::Clear("ab".into())).await? == Made {}
    assert_eq!(counts("").await?, ["b% 2", "c 1"]);
    assert_eq!(list.change_group(GroupChange::Wake("ab".into())).await?, Absent);
    list.append(&[("ab", 6)]).await?;
    assert_eq!(sorted(numbers(&worker.take(3).await?)), [3, 5, 6]);
    Ok(())
}
