use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let elsewhere = rig.queue(INBOX).await?;

    for retried in [false, true] {
        queue.send_numbers(0..1).await?;
        let leaver = queue.open().await?;
        let held = leaver.take_one().await?;
        let outcome =
            if retried { replace(&held, [retry(millis(100), &[])]) } else { Outcome::Release };

        let waiter = elsewhere.open().await?;
        let leave_meanwhile = async {
            sleep(millis(100)).await;
            leaver.end(&held, outcome).await?;
            Ok(leaver.close().await?)
        };
        let (delivery, ()) = try_join!(waiter.take_one(), leave_meanwhile)?;

        assert_eq!((&delivery.envelope, delivery.redeliveries), (&held.envelope, 0));
        waiter.end(&delivery, Outcome::Done).await?;
        waiter.close().await?;
    }
    Ok(())
}
