// ANCHOR: harness
use std::time::Duration;

use busway::prelude::*;
use busway_test::{Harness, Simulation};
use shop::fulfilment::{Chase, Progress};
use shop::orders::{OrderPlaced, PlaceOrder};
use shop::provider::Provider;
use shop::warehouse::Ship;
use shop::{billing, fulfilment, orders, warehouse};

fn endpoints(provider: &Provider) -> [Endpoint; 4] {
    let billing = billing::endpoint(provider.clone());
    [orders::endpoint(), billing, fulfilment::endpoint(), warehouse::endpoint()]
}

fn order(cents: i64) -> PlaceOrder {
    PlaceOrder { order: 1, customer: "Ada".into(), cents }
}

#[tokio::test]
async fn a_declined_order_is_not_shipped_and_is_chased_after_a_day() -> Result<(), BoxError> {
    let harness = Harness::start(endpoints(&Provider::default())).await;

    harness.send(order(99_000)).await?;
    harness.until_idle().await;
    assert_eq!(harness.dead::<OrderPlaced>().len(), 1);
    assert!(harness.saga::<Progress>(1).await.is_some_and(|saga| saga.packed && !saga.paid));

    harness.advance(Duration::from_hours(24)).await;
    assert_eq!(harness.handled::<Chase>(), [Chase(1)]);
    assert_eq!(harness.sent::<Ship>(), []);
    Ok(())
}
// ANCHOR_END: harness

// ANCHOR: simulation
#[test]
fn whatever_goes_wrong_an_order_is_charged_once_and_shipped() {
    Simulation::new(async |simulator| {
        let provider = Provider::default();
        let charges = provider.charges.clone();
        let harness = simulator.start(move || endpoints(&provider)).await;

        harness.send(order(1313)).await?;
        harness.until_idle().await;
        assert_eq!(charges.lock().await.len(), 1);
        assert_eq!(harness.sent::<Ship>(), [Ship(1)]);
        Ok(())
    })
    .seeds(0..200)
    .check();
}
// ANCHOR_END: simulation
