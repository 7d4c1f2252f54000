use std::time::Duration;

use busway::prelude::*;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Trip {
    /// Tells this run's trips from those of earlier runs.
    pub(crate) run: u64,
    pub(crate) luck: Luck,
}

/// What the suppliers do with a trip.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Luck {
    Good,
    CardDeclined,
    BankAsleep,
    PrinterJammed,
}

impl Trip {
    pub(crate) fn key(&self) -> String {
        format!("{}-{:?}", self.run, self.luck)
    }

    /// How long to wait for a step. The example is brief about one that this trip's luck holds up.
    pub(crate) fn patience(&self, held_up_by: Luck) -> Duration {
        if self.luck == held_up_by { Duration::from_millis(500) } else { Duration::from_secs(60) }
    }
}

#[derive(Serialize, Deserialize, Command)]
#[message(name = "booking.book", to = "bookings")]
pub(crate) struct Book(pub(crate) Trip);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "booking.give_up")]
pub(crate) struct GiveUp(pub(crate) Trip);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "booking.hold_seat", to = "seats")]
pub(crate) struct HoldSeat(pub(crate) Trip);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "booking.release_seat", to = "seats")]
pub(crate) struct ReleaseSeat(pub(crate) Trip);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "booking.charge", to = "payments")]
pub(crate) struct Charge(pub(crate) Trip);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "booking.refund", to = "payments")]
pub(crate) struct Refund(pub(crate) Trip);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "booking.issue_ticket", to = "tickets")]
pub(crate) struct IssueTicket(pub(crate) Trip);

#[derive(Serialize, Deserialize, Event)]
#[message(name = "booking.seat_held")]
pub(crate) struct SeatHeld(pub(crate) Trip);

#[derive(Serialize, Deserialize, Event)]
#[message(name = "booking.charged")]
pub(crate) struct Charged(pub(crate) Trip);

#[derive(Serialize, Deserialize, Event)]
#[message(name = "booking.declined")]
pub(crate) struct Declined(pub(crate) Trip);

#[derive(Serialize, Deserialize, Event)]
#[message(name = "booking.ticket_issued")]
pub(crate) struct TicketIssued(pub(crate) Trip);

#[derive(Serialize, Deserialize, Event)]
#[message(name = "booking.confirmed")]
pub(crate) struct Confirmed(pub(crate) Trip);
