use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let publisher = rig.queue("publisher").await?;
    let orders = rig.subscriber("orders", &["order.placed"]).await?;
    let audit = rig.subscriber("audit", &["order.placed", "order"]).await?;
    let patterns = rig.subscriber("patterns", &["order.*", "#", "order.%"]).await?;

    let types = ["order.placed", "order", "eu.order.placed", "Order.Placed", "order.*"];
    let events = Vec::from_iter(types.into_iter().zip(0..).map(|(name, n)| event(name, n)));
    publisher.send_batch(&events).await?;

    assert_same(&one(orders.drain().await?).envelope, &events[0].envelope);
    assert_eq!(sorted(numbers(&audit.drain().await?)), [0, 1]);
    assert_eq!(numbers(&patterns.drain().await?), [4]);
    Ok(publisher.expect_empty().await?)
}
