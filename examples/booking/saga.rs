//! ```text
//! Book -> HoldSeat -> Charge -> IssueTicket -> Confirmed
//!                       |            |
//!           declined or too slow   too slow: undo what has been done
//! ```

use busway::Error;
use busway::prelude::*;

use crate::messages::*;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Booking {
    /// A compensation for each step that has succeeded.
    undo: Vec<Box<dyn AnyCommand>>,
}

impl SagaState for Booking {
    const NAME: &str = "booking";
}

pub(crate) fn endpoint() -> Endpoint {
    Endpoint::new("bookings")
        .handle(book.starts_saga(|cmd| cmd.0.key()))
        .handle(seat_held.continues_saga(|event| event.0.key()))
        .handle(charged.continues_saga(|event| event.0.key()).on_late(refund))
        .handle(ticket_issued.continues_saga(|event| event.0.key()))
        .handle(undo::<Declined>.continues_saga(|event| event.0.key()))
        .handle(undo::<GiveUp>.continues_saga(|cmd| cmd.0.key()))
}

async fn book(Book(trip): Book, ctx: Context, booking: Saga<Booking>) -> Result<(), Error> {
    if booking.is_new() { ctx.send(HoldSeat(trip)).await } else { Ok(()) }
}

async fn seat_held(
    SeatHeld(trip): SeatHeld,
    ctx: Context,
    mut booking: Saga<Booking>,
) -> Result<(), Error> {
    booking.undo.push(Box::new(ReleaseSeat(trip)));
    booking.set_timeout("patience", trip.patience(Luck::BankAsleep), GiveUp(trip))?;
    ctx.send(Charge(trip)).await
}

async fn charged(
    Charged(trip): Charged,
    ctx: Context,
    mut booking: Saga<Booking>,
) -> Result<(), Error> {
    booking.undo.push(Box::new(Refund(trip)));
    booking.set_timeout("patience", trip.patience(Luck::PrinterJammed), GiveUp(trip))?;
    ctx.send(IssueTicket(trip)).await
}

/// The booking has given up, so nothing else would return the money.
async fn refund(Charged(trip): Charged, ctx: Context) -> Result<(), Error> {
    ctx.send(Refund(trip)).await
}

async fn ticket_issued(
    TicketIssued(trip): TicketIssued,
    ctx: Context,
    mut booking: Saga<Booking>,
) -> Result<(), Error> {
    // This cancels the timeout too.
    booking.finish();
    ctx.publish(Confirmed(trip)).await
}

async fn undo<M>(_: M, ctx: Context, mut booking: Saga<Booking>) -> Result<(), Error> {
    booking.finish();
    ctx.send_all(std::mem::take(&mut booking.undo)).await
}
