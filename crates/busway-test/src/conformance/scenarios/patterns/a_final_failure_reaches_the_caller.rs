use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let bus = rig.bus().await?;
    let answer = async |Question(number): Question, ctx: Context| match ctx.attempt() {
        attempt if attempt >= number => Ok(format!("attempt {attempt}")),
        _ => Err("no idea"),
    };
    let worker = rig.start(inbox().retry(Ladder::new([millis(20)])).handle(answer)).await?;

    assert_eq!(bus.request(Question(2)).await?, "attempt 2");
    let failure = bus.request(Question(3)).await;

    let Err(busway::Error::RequestFailed { reason, error, .. }) = failure else {
        return Err(format!("the request should fail, and gave {failure:?}").into());
    };
    assert_eq!((reason, &*error), (DeadReason::Failed, "no idea"));
    Ok(rig.finish(worker, 1).await?)
}
