//! The release is always delivered, and asks on arrival whether it is still wanted.
//! This needs no store.

use busway::prelude::*;

use crate::box_office::{BoxOffice, HOLD, Seat, Step};

#[derive(Serialize, Deserialize, Command)]
#[message(name = "seats.release_unless_paid", to = "seats-by-check")]
struct ReleaseSeat(Seat);

pub(crate) fn endpoint(office: &BoxOffice) -> Endpoint {
    Endpoint::new("seats-by-check").state(office.clone()).handle(release.skip_if(is_paid))
}

pub(crate) async fn hold(bus: &Bus, office: &BoxOffice, seat: &Seat) -> Result<(), BoxError> {
    office.write(seat, Step::Held);
    Ok(bus.send(ReleaseSeat(seat.clone())).after(HOLD).await?)
}

pub(crate) fn pay(office: &BoxOffice, seat: &Seat) {
    office.write(seat, Step::Paid);
}

async fn is_paid(ReleaseSeat(seat): ReleaseSeat, office: State<BoxOffice>) -> bool {
    let paid = office.is_paid(&seat);
    if paid {
        office.write(&seat, Step::ReleaseSkipped);
    }
    paid
}

async fn release(ReleaseSeat(seat): ReleaseSeat, office: State<BoxOffice>) {
    office.write(&seat, Step::Released);
}
