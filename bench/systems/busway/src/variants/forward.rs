use busway::prelude::*;
use harness::job;

use super::Variant;
use crate::{Task, endpoint, handle, queue, task};

pub struct Forward;

impl Variant for Forward {
    fn queues(&self) -> u64 {
        2
    }

    fn endpoint(&self, index: u64) -> Endpoint {
        if index == 0 { endpoint(index).handle(forward) } else { endpoint(index).handle(handle) }
    }

    fn handlers_per_message(&self) -> u64 {
        2
    }
}

async fn forward(first: Task, context: Context) -> Result<(), busway::Error> {
    harness::handle(first.0.id).await;
    context.send(task(first.0.id + job().messages)).to(queue(1)).await
}
