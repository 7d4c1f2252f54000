use busway::Connect;

use super::Variant;

pub struct Packed;

impl Variant for Packed {
    fn connect(&self, connect: Connect) -> Connect {
        connect.packing()
    }

    fn messages_per_entry(&self) -> u64 {
        64
    }
}
