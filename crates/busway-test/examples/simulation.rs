//! Catches a handler that charges a card twice, and then passes it once it is mended.
//!
//! `cargo run --release -p busway-test --example simulation`

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use busway::prelude::*;
use busway_test::{Simulation, Simulator};
use parking_lot::Mutex;

#[derive(Serialize, Deserialize, Command)]
struct ChargeCard {
    cents: u64,
}

#[derive(Serialize, Deserialize, Event)]
struct CardCharged {
    cents: u64,
}

/// A payment provider, which ignores a charge under a key that it has seen.
#[derive(Clone, Default)]
struct Provider(Arc<Mutex<(u64, BTreeSet<String>)>>);

impl Provider {
    fn charge(&self, cents: u64, key: Option<String>) {
        let (total, keys) = &mut *self.0.lock();
        if key.is_none_or(|key| keys.insert(key)) {
            *total += cents;
        }
    }

    fn total(&self) -> u64 {
        self.0.lock().0
    }
}

async fn careless(
    cmd: ChargeCard,
    ctx: Context,
    provider: State<Provider>,
) -> Result<(), BoxError> {
    provider.0.charge(cmd.cents, None);
    Ok(ctx.publish(CardCharged { cents: cmd.cents }).await?)
}

async fn careful(cmd: ChargeCard, ctx: Context, provider: State<Provider>) -> Result<(), BoxError> {
    provider.0.charge(cmd.cents, Some(ctx.idempotency_key()));
    Ok(ctx.publish(CardCharged { cents: cmd.cents }).await?)
}

async fn one_order(simulator: Simulator, set_up: fn(Endpoint) -> Endpoint) -> Result<(), BoxError> {
    let provider = Provider::default();
    let state = provider.clone();
    let harness =
        simulator.start(move || set_up(Endpoint::new("billing").state(state.clone()))).await;
    harness.send(ChargeCard { cents: 1999 }).await?;
    harness.until_idle().await;
    match provider.total() {
        1999 => Ok(()),
        total => Err(format!("the card was charged {total} cents").into()),
    }
}

fn simulate(title: &str, set_up: fn(Endpoint) -> Endpoint) {
    const SEEDS: u32 = 10_000;
    println!("== {title}\n");
    let (scenario, began) = (async |simulator| one_order(simulator, set_up).await, Instant::now());
    match Simulation::new(scenario).seeds(0..SEEDS.into()).first_failure() {
        Some(broken) => println!("{broken}\n"),
        None => {
            let rate = f64::from(SEEDS) / began.elapsed().as_secs_f64();
            println!("{SEEDS} seeds pass, at {rate:.0} a second");
        }
    }
}

fn main() {
    simulate("A plain handler", |billing| billing.handle(careless));
    simulate("With .idempotent()", |billing| billing.idempotent().handle(careless));
    simulate("With ctx.idempotency_key()", |billing| billing.handle(careful));
}
