//! Messages, and the way to make dead letters of them.

use busway::prelude::*;

use super::eventually;

/// Markup, and commands to a terminal.
pub(crate) const HOSTILE: &str = "<img src=x onerror=alert(1)>\u{1b}[2J\u{9b}0m\u{202e}\r";

#[derive(Serialize, Deserialize, Command)]
#[message(name = "billing.charge", to = "billing")]
pub(crate) struct Charge {
    pub(crate) error: String,
}

#[derive(Serialize, Deserialize, Event)]
#[message(name = "shop.order_placed")]
pub(crate) struct OrderPlaced {}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Checkout {
    step: String,
}

impl SagaState for Checkout {
    const NAME: &str = "checkout";
}

pub(crate) fn charge(error: impl ToString) -> Charge {
    Charge { error: error.to_string() }
}

/// Gives `billing` a dead letter for each error.
pub(crate) async fn fail(bus: &Bus, errors: impl IntoIterator<Item = impl ToString>) {
    let billing = Endpoint::new("billing")
        .handle(async |charge: Charge| Err::<(), _>(busway::permanent(charge.error)))
        .handle(async |_: OrderPlaced| ());
    let worker = bus.start(billing).await.unwrap();
    let charges: Vec<_> = errors.into_iter().map(charge).collect();
    let dead = counts(bus).await.1 + charges.len() as u64;
    bus.send_all(charges).await.unwrap();
    eventually("the charges die", async || counts(bus).await == (0, dead)).await;
    worker.shutdown().await.unwrap();
}

/// Leaves a `checkout` running under the key `order-7`.
pub(crate) async fn start_saga(bus: &Bus) {
    let begin = async |_: Charge, mut saga: Saga<Checkout>| saga.step = "reserved".into();
    let sales = Endpoint::new("sales").handle(begin.starts_saga(|_| "order-7"));
    let worker = bus.start(sales).await.unwrap();
    bus.send(charge("")).to("sales").await.unwrap();
    let has_begun = async || !bus.admin().sagas(None, 1).await.unwrap().is_empty();
    eventually("the saga begins", has_begun).await;
    worker.shutdown().await.unwrap();
}

/// The ready and dead messages of `billing`.
pub(crate) async fn counts(bus: &Bus) -> (u64, u64) {
    let depth = bus.admin().depth("billing").await.unwrap();
    (depth.ready, depth.dead)
}
