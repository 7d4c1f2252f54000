use busway::prelude::*;

#[derive(Default, Serialize, Deserialize)]
struct Booking;

struct Argument(Saga<Booking>);

fn main() {}
