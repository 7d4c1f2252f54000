use busway::Next;
use tower::layer::layer_fn;
use tower::{ServiceExt, service_fn};

use crate::transactions::prelude::*;

/// The negative number breaks the table's rule, so the batch fails and each message runs alone.
async fn write_all(jobs: Batch<Job>, mut tx: Tx) -> Result<(), BoxError> {
    for job in &jobs {
        write(&mut tx, job.0).await?;
    }
    Ok(())
}

async fn announce(ctx: Context, next: Next) -> Result<(), BoxError> {
    ctx.publish(News(1)).await?;
    next.oneshot(ctx.clone()).await?;
    Ok(ctx.publish(News(2)).await?)
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let layer = layer_fn(|next: Next| service_fn(move |ctx| announce(ctx, next.clone())));
    let handler = write_all.batch(3, AN_HOUR).layer(layer);
    let (bus, _worker) = rig.start(rig.inbox().handle(handler)).await?;

    bus.send_all([Job(5), Job(-1), Job(6)]).await?;

    assert_eq!(rig.told(4).await?, [1, 1, 2, 2]);
    assert_eq!(rig.effects().await?, [5, 6]);
    Ok(())
}
