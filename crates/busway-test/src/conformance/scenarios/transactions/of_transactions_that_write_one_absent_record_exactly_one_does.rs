use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let stores = try_join_all((0..4).map(|_| rig.store())).await?;

    // Each goes round the keys from a start of its own, which invites a deadlock.
    let races = stores.iter().zip([0, 5, 10, 15]).map(async |(store, start)| {
        let numbers = (0..20).map(move |nth| (start + nth) % 20);
        let mark = |number| write(busway::Uuid::from_u128(number), 0, "").expecting(1);
        let (transaction, answers) =
            store.begin(&Vec::from_iter(numbers.clone().map(mark))).await?;
        transaction.commit().await?;
        let won = numbers.zip(answers).filter(|(_, answer)| *answer == Made);
        Ok::<_, BoxError>(Vec::from_iter(won.map(|(number, _)| number)))
    });

    assert_eq!(sorted(try_join_all(races).await?.concat()), Vec::from_iter(0..20));
    Ok(())
}
