use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let bus = rig.bus().await?;

    for (first_fails, key) in [(false, "succeeds"), (true, "fails")] {
        let (first, second) = (rig.probe(), rig.probe());
        let strict = || inbox().retry(Ladder::none());
        let held_up = first.handler::<Job, _>(async |call: Call| {
            let fails = call.ctx.idempotency_key() == "fails";
            call.wait_at_the_gate().await?;
            if fails { Err("declined".into()) } else { Ok(()) }
        });
        let holder = rig.start(strict().handle(held_up)).await?;
        bus.send(Job(1)).idempotency_key(key).await?;
        first.at_least(1).await?;
        // A stopping worker takes nothing more, so the duplicate goes to the other.
        let stopping = tokio::spawn(holder.shutdown());

        let (rival, spy) = rig.start_spied(strict().handle(second.succeeds::<Job>())).await?;
        bus.send(Job(2)).idempotency_key(key).await?;
        spy.until(|seen| seen.contains(&Seen::KeptForLater)).await?;
        assert!(second.all().is_empty(), "both ran at once");

        first.open_the_gate();
        stopping.await??;
        spy.until(|seen| seen.contains(&Seen::Acknowledged)).await?;
        assert_eq!(attempts(&second.all()), if first_fails { vec![1] } else { vec![] });
        rig.finish(rival, first_fails.into()).await?;
    }
    Ok(())
}
