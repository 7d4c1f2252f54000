//! Each instance takes four messages, and the last finishes it.

use busway::prelude::*;
use harness::job;

use super::Variant;
use crate::{Task, endpoint, handle};

const STEPS: u64 = 4;

pub struct Sagas;

impl Variant for Sagas {
    fn endpoint(&self, index: u64) -> Endpoint {
        endpoint(index).handle(step.starts_saga(|task| task.0.id % job().messages.div_ceil(STEPS)))
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    steps: u64,
}

impl SagaState for Progress {
    const NAME: &str = "progress";
}

async fn step(task: Task, mut progress: Saga<Progress>) {
    handle(task).await;
    progress.steps += 1;
    if progress.steps == STEPS {
        progress.finish();
    }
}
