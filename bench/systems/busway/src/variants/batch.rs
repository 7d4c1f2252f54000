use busway::prelude::*;

use super::Variant;
use crate::{Task, handle, queue};

pub struct Batched;

impl Variant for Batched {
    /// With the default concurrency, which leaves room for four batches.
    fn endpoint(&self, index: u64) -> Endpoint {
        Endpoint::new(queue(index)).handle(async |tasks: Batch<Task>| {
            for task in tasks {
                handle(task).await;
            }
        })
    }
}
