//! The services that the saga directs. They know nothing of it, and write down what they do.

use busway::Error;
use busway::prelude::*;
use tokio::sync::watch;

use crate::messages::*;

#[derive(Clone)]
pub(crate) struct Diary {
    pub(crate) run: u64,
    pub(crate) entries: watch::Sender<Vec<(Luck, &'static str)>>,
}

impl Diary {
    fn write(&self, trip: Trip, what: &'static str) {
        if trip.run == self.run {
            println!("{:<14} {what}", format!("{:?}", trip.luck));
            self.entries.send_modify(|entries| entries.push((trip.luck, what)));
        }
    }
}

pub(crate) fn endpoints(diary: &Diary) -> [Endpoint; 3] {
    [
        Endpoint::new("seats").handle(hold_seat).handle(release_seat),
        Endpoint::new("payments").handle(charge).handle(refund),
        Endpoint::new("tickets").handle(issue_ticket).handle(post_ticket),
    ]
    .map(|endpoint| endpoint.idempotent().state(diary.clone()))
}

async fn hold_seat(
    HoldSeat(trip): HoldSeat,
    ctx: Context,
    diary: State<Diary>,
) -> Result<(), Error> {
    diary.write(trip, "seat held");
    ctx.publish(SeatHeld(trip)).await
}

async fn release_seat(ReleaseSeat(trip): ReleaseSeat, diary: State<Diary>) {
    diary.write(trip, "seat released");
}

async fn charge(Charge(trip): Charge, ctx: Context, diary: State<Diary>) -> Result<(), Error> {
    if trip.luck == Luck::CardDeclined {
        diary.write(trip, "declined");
        return ctx.publish(Declined(trip)).await;
    }
    if trip.luck == Luck::BankAsleep && trip.run == diary.run {
        let has_given_up = |all: &Vec<_>| all.contains(&(trip.luck, "seat released"));
        let _ = diary.entries.subscribe().wait_for(has_given_up).await;
    }
    diary.write(trip, "charged");
    ctx.publish(Charged(trip)).await
}

async fn refund(Refund(trip): Refund, diary: State<Diary>) {
    diary.write(trip, "refunded");
}

async fn issue_ticket(
    IssueTicket(trip): IssueTicket,
    ctx: Context,
    diary: State<Diary>,
) -> Result<(), Error> {
    if trip.luck == Luck::PrinterJammed {
        diary.write(trip, "no ticket, and no answer");
        return Ok(());
    }
    diary.write(trip, "ticket issued");
    ctx.publish(TicketIssued(trip)).await
}

async fn post_ticket(Confirmed(trip): Confirmed, diary: State<Diary>) {
    diary.write(trip, "ticket posted");
}
