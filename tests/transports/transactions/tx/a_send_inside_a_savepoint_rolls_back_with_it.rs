use busway::sqlx::Connection;

use crate::transactions::prelude::*;

async fn keep_the_even(_: Job, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    for number in 1..=4 {
        let mut savepoint = tx.begin().await?;
        write(&mut savepoint, number).await?;
        ctx.publish(News(number)).in_tx(&mut savepoint).await?;
        if number % 2 == 0 { savepoint.commit().await? } else { savepoint.rollback().await? }
    }
    Ok(())
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox().handle(keep_the_even)).await?;
    assert_eq!(rig.ask(&bus, Job(0)).await?, End::Handled);
    assert_eq!(rig.told(2).await?, [2, 4]);
    assert_eq!(rig.effects().await?, [2, 4]);
    Ok(())
}
