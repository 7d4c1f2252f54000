//! A rate limiter for each customer, written as a tower layer from outside Busway.
//!
//! A message over its customer's rate is postponed until its turn. It waits in the broker, so it
//! uses no attempt and holds no slot, and other customers' messages go past it.
//!
//! ```text
//! cargo run --example rate_limit
//! ```

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use busway::prelude::*;
use busway::{Attempted, NextAttempt};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tower::layer::layer_fn;
use tower::{ServiceExt, service_fn};

const INTERVAL: Duration = Duration::from_millis(50);

// ANCHOR: limiter
/// Lets each customer have one message for each `INTERVAL`, in this worker.
#[derive(Clone, Default)]
struct Limiter(Arc<Mutex<HashMap<String, Turns>>>);

struct Turns {
    next_free: Instant,
    /// When the last message that was postponed will come back.
    booked_until: Instant,
}

impl Limiter {
    /// Takes the customer's turn, or says how long to stay away.
    fn take_turn(&self, customer: &str) -> Result<(), Duration> {
        let (mut customers, now) = (self.0.lock().expect("a limiter panicked"), Instant::now());
        customers.retain(|_, turns| turns.next_free.max(turns.booked_until) > now);
        let fresh = Turns { next_free: now, booked_until: now };
        let turns = customers.entry(customer.to_owned()).or_insert(fresh);
        if turns.next_free <= now {
            turns.next_free = now + INTERVAL;
            return Ok(());
        }
        turns.booked_until = turns.next_free.max(turns.booked_until + INTERVAL);
        Err(turns.booked_until - now)
    }

    async fn call(self, ctx: Context, next: NextAttempt) -> Result<Attempted, BoxError> {
        let customer = ctx.headers().get("customer").unwrap_or_default();
        self.take_turn(customer).map_err(busway::postpone)?;
        next.oneshot(ctx).await
    }
}

fn limited(endpoint: Endpoint) -> Endpoint {
    endpoint.outer_layer(layer_fn(|next: NextAttempt| {
        let limiter = Limiter::default();
        service_fn(move |ctx| limiter.clone().call(ctx, next.clone()))
    }))
}
// ANCHOR_END: limiter

#[derive(Serialize, Deserialize, Command)]
struct CallWebhook;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (bus, (calls, mut called)) = (busway::connect("memory:").await?, mpsc::unbounded_channel());
    let call = async move |_: CallWebhook, ctx: Context| {
        calls.send(ctx.headers().get("customer").unwrap_or_default().to_owned())
    };
    // With no ladder, a wait that used an attempt would leave a dead letter.
    let webhooks = Endpoint::new("webhooks").retry(Ladder::none()).concurrency(1).handle(call);
    let (worker, began) = (bus.start(limited(webhooks)).await?, Instant::now());
    bus.send_all((0..20).map(|_| CallWebhook)).header("customer", "busy").await?;
    bus.send(CallWebhook).header("customer", "quiet").await?;

    let mut customers = Vec::new();
    while customers.len() < 21 {
        customers.extend(tokio::time::timeout(Duration::from_secs(60), called.recv()).await?);
    }
    let took = began.elapsed();
    worker.shutdown().await?;
    if took < INTERVAL * 19 || customers.last().is_some_and(|last| last == "quiet") {
        return Err(format!("after {took:?}, the calls were for {customers:?}").into());
    }
    println!("20 calls for one customer took {took:.1?}, and another's did not wait for them.");
    Ok(())
}
