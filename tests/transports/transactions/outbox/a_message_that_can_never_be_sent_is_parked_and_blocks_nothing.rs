use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    rig.start(rig.inbox()).await?.1.shutdown().await?;
    sleep(QUIET).await;
    // The only relay now may not create the queue that the first message needs.
    let bus = rig.builder().await?.verify_only().await?;
    let _worker = bus.start(rig.inbox()).await?;

    let mut tx = rig.begin().await?;
    // The key takes it through the relay on pgmq too.
    bus.send(Note(0)).to("nowhere").schedule_key("bad").in_tx(&mut tx).await?;
    bus.send_all((1..4).map(Note)).in_tx(&mut tx).await?;
    tx.commit().await?;

    assert_eq!(rig.told(3).await?, [1, 2, 3]);
    let parked = async || bus.admin().parked().list().await;
    let parked = eventually("the parked message", parked, |all| all.len() == 1).await?;
    assert!(parked[0].error().contains("nowhere"), "{}", parked[0].error());

    rig.bus().await?.admin().declare(&busway::transport::QueueSpec::new("nowhere")).await?;
    assert_eq!(bus.admin().parked().replay().await?, 1);
    let depth = async || bus.admin().depth("nowhere").await;
    eventually("the replay", depth, |depth| depth.ready == 1).await?;
    Ok(())
}
