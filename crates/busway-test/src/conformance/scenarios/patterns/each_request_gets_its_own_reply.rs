use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (first, second) = (rig.bus().await?, rig.bus().await?);
    let answer = async |Question(number): Question| "é\"".repeat(number as usize);
    let worker = rig.start(inbox().handle(answer)).await?;

    let ask = async |number: u32| {
        let bus = if number.is_multiple_of(2) { &first } else { &second };
        bus.request(Question(number)).await.map(|reply| (number, reply))
    };

    for (number, reply) in try_join_all((0..200).chain([300_000]).map(ask)).await? {
        assert!(reply == "é\"".repeat(number as usize), "the reply to {number} is another's");
    }
    Ok(rig.finish(worker, 0).await?)
}
