use busway::Next;
use tower::layer::layer_fn;
use tower::{ServiceExt, service_fn};

use crate::transactions::prelude::*;

const SENT_BY_THE_LAYER: i32 = 100;

/// Fails in its first two calls, after it has written and sent.
async fn flaky(_: Job, ctx: Context, mut tx: Tx, calls: State<Log<()>>) -> Result<(), BoxError> {
    calls.push(());
    let call = calls.all().len() as i32;
    write(&mut tx, call).await?;
    ctx.publish(News(call)).await?;
    if call < 3 { Err("not yet".into()) } else { Ok(()) }
}

/// Calls the handler up to as often as a header says, and swallows its errors.
async fn persist(ctx: Context, next: Next) -> Result<(), BoxError> {
    let tries = ctx.headers().get("tries").unwrap_or_default().parse()?;
    ctx.publish(News(SENT_BY_THE_LAYER + tries)).await?;
    for _ in 0..tries {
        if next.clone().oneshot(ctx.clone()).await.is_ok() {
            break;
        }
    }
    Ok(())
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let layer = layer_fn(|next: Next| service_fn(move |ctx| persist(ctx, next.clone())));
    let inbox = rig.inbox().state(Log::<()>::new()).handle(flaky.layer(layer));
    let (bus, _worker) = rig.start(inbox).await?;

    for tries in 0..3 {
        bus.send(Job(0)).header("tries", tries).await?;
        rig.ends.at_least(tries + 1).await?;
    }

    assert_eq!(rig.told(4).await?, [3, 100, 101, 102]);
    assert_eq!(rig.effects().await?, [3]);
    Ok(())
}
