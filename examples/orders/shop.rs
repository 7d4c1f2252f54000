//! ```text
//! PlaceOrder -> sales -> ChargeCard -> billing -> OrderPaid -+-> sales
//!                                                            +-> mail -> AskForReview, later
//! ```

use std::time::Duration;

use busway::prelude::*;

use crate::ledger::Ledger;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Order {
    /// Tells this run's orders from any that an interrupted run left in the broker.
    pub(crate) run: u64,
    pub(crate) number: u64,
    pub(crate) cents: u64,
}

impl Order {
    /// One order in a hundred is empty, and so can never be paid.
    pub(crate) fn new(run: u64, number: u64) -> Self {
        let cents = if number % 100 == 3 { 0 } else { 999 + number % 50 * 500 };
        Self { run, number, cents }
    }

    /// How often the payment provider fails before it takes this order's card.
    pub(crate) fn declines(self) -> u32 {
        if self.number % 100 == 2 { 2 } else { 0 }
    }
}

#[derive(Serialize, Deserialize, Command)]
#[message(name = "shop.place_order", to = "sales")]
pub(crate) struct PlaceOrder(pub(crate) Order);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "shop.charge_card", to = "billing")]
struct ChargeCard(Order);

#[derive(Serialize, Deserialize, Event)]
#[message(name = "shop.order_paid")]
struct OrderPaid(Order);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "shop.ask_for_review", to = "mail")]
struct AskForReview(Order);

pub(crate) fn endpoints(ledger: &Ledger) -> [Endpoint; 3] {
    let ladder = Ladder::new([20, 50, 1000].map(Duration::from_millis));
    [
        Endpoint::new("sales").handle(place).handle(book),
        Endpoint::new("billing").handle(charge).retry(ladder),
        Endpoint::new("mail").handle(send_receipt).handle(ask_for_review),
    ]
    .map(|endpoint| endpoint.state(ledger.clone()))
}

async fn place(
    PlaceOrder(order): PlaceOrder,
    ctx: Context,
    ledger: State<Ledger>,
) -> Result<(), BoxError> {
    if order.cents == 0 {
        ledger.write(order, &ctx, "is empty, and is refused", |totals| totals.refused += 1);
        return Err(busway::permanent("the order is empty"));
    }
    ledger.write(order, &ctx, "is placed", |totals| totals.placed += 1);
    Ok(ctx.send(ChargeCard(order)).await?)
}

async fn charge(
    ChargeCard(order): ChargeCard,
    ctx: Context,
    ledger: State<Ledger>,
) -> Result<(), BoxError> {
    // It leaves only if this attempt succeeds, so a retried order is still paid once.
    ctx.publish(OrderPaid(order)).await?;
    if ctx.attempt() <= order.declines() {
        ledger.write(order, &ctx, "meets a provider error, and will retry", |totals| {
            totals.retries += 1
        });
        return Err("the payment provider is unavailable".into());
    }
    ledger.write(order, &ctx, "is charged", |totals| totals.charged += 1);
    Ok(())
}

async fn book(OrderPaid(order): OrderPaid, ctx: Context, ledger: State<Ledger>) {
    ledger.write(order, &ctx, "is booked as paid", |totals| totals.paid_cents += order.cents);
}

async fn send_receipt(
    OrderPaid(order): OrderPaid,
    ctx: Context,
    ledger: State<Ledger>,
) -> Result<(), BoxError> {
    ledger.write(order, &ctx, "gets its receipt", |totals| totals.receipts += 1);
    Ok(ctx.send(AskForReview(order)).after(Duration::from_millis(500)).await?)
}

async fn ask_for_review(AskForReview(order): AskForReview, ctx: Context, ledger: State<Ledger>) {
    ledger.write(order, &ctx, "gets a reminder to review", |totals| totals.reminders += 1);
}
