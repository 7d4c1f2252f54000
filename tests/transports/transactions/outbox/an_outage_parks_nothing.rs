use crate::transactions::prelude::*;
use crate::transactions::support::outage::Outage;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let gate = Gate::new();
    let store = busway::postgres::PostgresStore::from_pool(rig.pool(1)?);
    let bus = Bus::builder(busway_test::tap::tapped(
        rig.transport().await?,
        std::sync::Arc::new(Outage(gate.clone())),
    ))
    .store(store)
    .await?;
    let _worker = bus.start(rig.inbox()).await?;
    let mut tx = rig.begin().await?;
    bus.send_all((0..3).map(Note)).in_tx(&mut tx).await?;
    tx.commit().await?;

    // Each failure of the relay puts a new row in the old one's place.
    let put_back = async || rig.count("busway.waiting WHERE msg_id > 3").await;
    eventually("the relay to give up once", put_back, |&rows| rows == 3).await?;
    assert!(bus.admin().parked().list().await?.is_empty());
    gate.open();

    assert_eq!(rig.told(3).await?, [0, 1, 2]);
    Ok(())
}
