use busway::JobState;

use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, other) = (rig.bus().await?, rig.bus().await?);
    let id = bus.send(Question(7)).tracked().await?.id().to_owned();
    let job = other.job::<Question>(&id);
    assert_eq!(job.status().await?.map(|it| it.state), Some(JobState::Waiting));

    let (open_the_gate, gate) = tokio::sync::watch::channel(false);
    let answer = async move |Question(number), ctx: Context| {
        ctx.progress([number, 10]).await?;
        gate.clone().wait_for(|is_open| *is_open).await?;
        Ok::<_, BoxError>(format!("answer {number}"))
    };
    let worker = rig.start(inbox().handle(answer)).await?;
    let running = eventually(
        "its progress",
        async || job.status().await,
        |it| it.as_ref().is_some_and(|it| it.progress.is_some()),
    )
    .await?;
    assert_eq!(
        running.map(|it| (it.state, it.attempt, it.progress)),
        Some((JobState::Running, 1, Some("[7,10]".into())))
    );

    open_the_gate.send_replace(true);
    assert_eq!(patiently("its result", job.result()).await??, "answer 7");
    assert!(!job.cancel().await?);
    assert_eq!(other.admin().jobs(None, 10).await?.jobs[0].id, id);
    rig.finish(worker, 0).await?;
    Ok(())
}
