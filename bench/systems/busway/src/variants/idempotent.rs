use busway::Endpoint;

use super::Variant;
use crate::{endpoint, handle};

pub struct Idempotent;

impl Variant for Idempotent {
    fn endpoint(&self, index: u64) -> Endpoint {
        endpoint(index).idempotent().handle(handle)
    }
}
