use busway::history::Happening::{Handled, Retried, Sent};

use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus_with_history().await?, rig.probe());
    let pass_on = async |Job(number), ctx: Context| ctx.send(Chore(number)).await;
    let endpoint = inbox().retry(Ladder::new([millis(50)])).handle(pass_on);
    let worker = bus.start(endpoint.handle(probe.fails_once::<Chore>())).await?;
    bus.send(Job(1)).idempotency_key("order-7").await?;
    let chore = probe.exactly(2).await?[0].ctx.clone();
    worker.shutdown().await?;

    let admin = rig.bus().await?.admin();
    for term in ["order-7", chore.id(), chore.correlation_id()] {
        let entries = admin.trace(term).await?.entries;
        let mut story = Vec::from_iter(entries.iter().map(|it| (&*it.message_type, it.event)));
        story.sort_unstable();
        let of_chore = [Sent, Retried, Handled].map(|event| ("conformance.chore", event));
        assert_eq!(
            story,
            [&of_chore[..], &[("conformance.job", Sent), ("conformance.job", Handled)]].concat()
        );
        assert!(
            entries
                .iter()
                .all(|it| it.body.is_none() && it.error.is_some() == (it.event == Retried))
        );
    }
    assert!(admin.trace("order-8").await?.entries.is_empty());
    Ok(())
}
