//! A tenant that follows every message, written from outside Busway.
//!
//! The first send names the tenant. From then on no handler mentions it in a send, each can take it
//! as an argument, and a message that has none cannot leave.
//!
//! ```text
//! cargo run --example tenant
//! ```

use std::time::Duration;

use busway::Extract;
use busway::prelude::*;
use tokio::sync::mpsc;

// ANCHOR: tenant
const TENANT: &str = "tenant";

struct Tenant(String);

impl Extract for Tenant {
    async fn extract(ctx: &Context) -> Result<Self, BoxError> {
        let tenant = ctx.headers().get(TENANT).ok_or_else(|| busway::permanent("no tenant"))?;
        Ok(Self(tenant.to_owned()))
    }
}

async fn connect(url: &str) -> Result<Bus, busway::Error> {
    busway::connect(url)
        .propagate(TENANT)
        .on_send(|message| match message.envelope().headers.get(TENANT) {
            Some(_) => Ok(()),
            None => Err("it names no tenant".into()),
        })
        .await
}
// ANCHOR_END: tenant

#[derive(Serialize, Deserialize, Command)]
struct PlaceOrder(u64);

#[derive(Serialize, Deserialize, Event)]
struct OrderPlaced(u64);

#[derive(Serialize, Deserialize, Command)]
struct Remind(u64);

#[derive(Default, Serialize, Deserialize)]
struct Invoice;

impl SagaState for Invoice {
    const NAME: &str = "invoice";
}

async fn place(PlaceOrder(order): PlaceOrder, ctx: Context) -> Result<(), busway::Error> {
    ctx.publish(OrderPlaced(order)).await
}

async fn invoice(event: OrderPlaced, mut invoice: Saga<Invoice>) -> Result<(), busway::Error> {
    invoice.set_timeout("unpaid", Duration::from_millis(20), Remind(event.0))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (bus, (reminders, mut reminded)) = (connect("memory:").await?, mpsc::unbounded_channel());
    let remind = async move |Remind(order), Tenant(tenant)| reminders.send((order, tenant));
    let invoices = Endpoint::new("invoices").handle(invoice.starts_saga(|event| event.0));
    let worker =
        bus.start([Endpoint::new("orders").handle(place), invoices.handle(remind)]).await?;

    let refusal = bus.send(PlaceOrder(0)).await.err().ok_or("a message left with no tenant")?;
    println!("{refusal}");
    for (order, tenant) in [(1, "acme"), (2, "globex")] {
        bus.send(PlaceOrder(order)).header(TENANT, tenant).await?;
        let reminder = tokio::time::timeout(Duration::from_secs(60), reminded.recv()).await?;
        if reminder != Some((order, tenant.to_owned())) {
            return Err(format!("order {order} of {tenant} led to {reminder:?}").into());
        }
        println!("The reminder for order {order} is still {tenant}'s.");
    }
    Ok(worker.shutdown().await?)
}
