use std::time::Duration;

use busway::prelude::*;
use harness::Figures;

use super::Variant;
use crate::{Task, endpoint, handle};

pub struct Retry;

impl Variant for Retry {
    fn endpoint(&self, index: u64) -> Endpoint {
        endpoint(index).retry(Ladder::new([Duration::from_millis(10)])).handle(fail_once)
    }

    fn amend(&self, figures: &mut Figures) {
        // The harness sees no call until the first that succeeds.
        figures.remove("start_ms");
    }
}

async fn fail_once(task: Task, context: Context) -> Result<(), &'static str> {
    if context.attempt() == 1 {
        return Err("the first attempt always fails");
    }
    handle(task).await;
    Ok(())
}
