use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let chain = inbox()
        .handle(probe.handler::<Job, _>(async |call: Call| Ok(call.ctx.publish(News(2)).await?)))
        .handle(probe.handler::<News, _>(async |call: Call| Ok(call.ctx.send(Chore(3)).await?)))
        .handle(probe.succeeds::<Chore>());
    let _worker = bus.start(chain).await?;

    bus.send(Job(1)).await?;

    let calls = probe.at_least(3).await?;
    let [job, news, chore] = [0, 1, 2].map(|nth| &calls[nth].ctx);
    assert_eq!([job, news, chore].map(Context::correlation_id), [job.id(); 3]);
    assert_eq!(
        [job, news, chore].map(Context::causation_id),
        [None, Some(job.id()), Some(news.id())]
    );
    assert!(job.id() != news.id() && news.id() != chore.id());
    assert_eq!(chore.headers().get(header::SOURCE), Some(INBOX));
    Ok(())
}
