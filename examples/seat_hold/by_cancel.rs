//! The release waits in the store under a key, and a payment takes it back.

use busway::prelude::*;

use crate::box_office::{BoxOffice, HOLD, Seat, Step};

#[derive(Serialize, Deserialize, Command)]
#[message(name = "seats.release", to = "seats-by-cancel")]
struct ReleaseSeat(Seat);

pub(crate) fn endpoint(office: &BoxOffice) -> Endpoint {
    Endpoint::new("seats-by-cancel").state(office.clone()).handle(release)
}

pub(crate) async fn hold(bus: &Bus, office: &BoxOffice, seat: &Seat) -> Result<(), BoxError> {
    office.write(seat, Step::Held);
    Ok(bus.send(ReleaseSeat(seat.clone())).after(HOLD).schedule_key(release_key(seat)).await?)
}

pub(crate) async fn pay(bus: &Bus, office: &BoxOffice, seat: &Seat) -> Result<(), BoxError> {
    // The answer decides a race with the release: only one of the two can win.
    if !bus.cancel(release_key(seat)).await? {
        return Err(format!("the hold on seat {} has run out", seat.name).into());
    }
    office.write(seat, Step::ReleaseCancelled);
    office.write(seat, Step::Paid);
    Ok(())
}

fn release_key(seat: &Seat) -> String {
    format!("release-{}-{}", seat.show, seat.name)
}

async fn release(ReleaseSeat(seat): ReleaseSeat, office: State<BoxOffice>) {
    office.write(&seat, Step::Released);
}
