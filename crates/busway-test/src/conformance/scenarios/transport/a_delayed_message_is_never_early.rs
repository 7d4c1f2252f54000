use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let reader = queue.open().await?;
    let delays = [0, 1, 999, 1_001, 7_500, 15_999, 33_000, 127_001, 260_400, 700_999];

    let send = async {
        let mut dues = Vec::new();
        for delay in delays.map(Duration::from_micros) {
            dues.push(rig.now() + delay);
            queue.send(Due::After(delay), numbered(dues.len() as u32 - 1)).await?;
            let time = rig.now() + delay;
            dues.push(time);
            queue.send(Due::At(time), numbered(dues.len() as u32 - 1)).await?;
        }
        Ok::<_, BoxError>(dues)
    };
    let receive = async {
        let mut arrivals = BTreeMap::new();
        while arrivals.len() < delays.len() * 2 {
            let taken = numbers(&reader.take_up_to(20).await?);
            arrivals.extend(taken.into_iter().map(|number| (number, rig.now())));
        }
        Ok(arrivals)
    };
    let (dues, arrivals) = try_join!(send, receive)?;

    for (came, due) in arrivals.into_values().zip(dues) {
        assert_not_early(came, due);
    }
    Ok(())
}
