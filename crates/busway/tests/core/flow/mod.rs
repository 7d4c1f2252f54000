//! Flow control, with the exact times that only a paused clock can show.

mod limits;
mod refusals;
mod scale;
mod sends;
