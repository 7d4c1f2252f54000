use std::sync::Arc;

use busway::{Context, Endpoint, NextAttempt};
use tower::layer::layer_fn;
use tower::{ServiceExt, service_fn};

use super::Feature;
use crate::dice::Dice;
use crate::stage::Process;

/// A layer outside the ladder postpones some attempts before they begin, as a rate limiter does.
#[derive(Debug)]
pub(crate) struct OuterLayer;

impl Feature for OuterLayer {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(5).then_some(Self)
    }

    fn endpoint(&self, endpoint: Endpoint, process: &Arc<Process>) -> Endpoint {
        let stage = Arc::clone(&process.stage);
        endpoint.outer_layer(layer_fn(move |next: NextAttempt| {
            let stage = Arc::clone(&stage);
            service_fn(move |ctx: Context| {
                let (wait, next) = (stage.dice().one_in(3).then(|| stage.time(3)), next.clone());
                async move {
                    match wait {
                        Some(wait) => Err(busway::postpone(wait)),
                        None => next.oneshot(ctx).await,
                    }
                }
            })
        }))
    }
}
