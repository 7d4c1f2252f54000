//! The scenarios. `scripts/test` skips this module in a clone that lacks the released commit.

mod slow;
mod today_opens_what_it_stored;
