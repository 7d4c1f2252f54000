use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let attempts = try_join_all((0..4).map(|_| rig.attempt())).await?;

    // Each goes round the keys from a start of its own, which invites a deadlock.
    let races = attempts.iter().zip([0, 50, 100, 150]).map(async |(attempt, start)| {
        let keys = (0..200).map(move |nth| (start + nth) % 200);
        let states = attempt.mark_all(keys.clone().map(|key| (key, Claim(AN_HOUR)))).await?;
        let won = keys.zip(states).filter(|(_, state)| *state == Claimed).map(|(key, _)| key);
        Ok::<_, BoxError>(Vec::from_iter(won))
    });

    assert_eq!(sorted(try_join_all(races).await?.concat()), Vec::from_iter(0..200));
    Ok(())
}
