use std::collections::BTreeMap;

use busway::handler::{Configured, InTransaction};
use busway::prelude::*;

use super::{Feature, SagaTimeouts};
use crate::checks::{Run, Verdict, ensure};
use crate::dice::Dice;
use crate::stage::record::Source;
use crate::stage::{Running, Table};
use crate::workload::handlers::{Here, plain};
use crate::workload::messages::Carrier;

pub(super) const INSTANCES: u32 = 3;

/// Every handler is a step of a saga, which lists the calls that it has counted.
#[derive(Debug)]
pub(crate) struct Sagas {
    /// An instance finishes at this many steps, after which its messages are late.
    pub(crate) steps: usize,
    pub(crate) late: Late,
}

/// What becomes of a message whose instance has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Late {
    DeadLetter,
    Handled,
    Restarts,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Counted(pub(super) Vec<usize>);

/// This call ended its instance, if it was committed.
pub(super) struct Finished(pub(super) usize);

impl SagaState for Counted {
    const NAME: &str = "counted";
}

impl Feature for Sagas {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(4).then(|| Self {
            steps: dice.pick(&[3, 1000]),
            late: dice.pick(&[Late::DeadLetter, Late::Handled, Late::Restarts]),
        })
    }

    fn needs_transactions(&self) -> bool {
        true
    }

    /// Each step that committed saw exactly the steps that committed before it.
    fn check(&self, run: &Run<'_>) -> Verdict {
        let mut instances = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (arrival, call) in run.arrivals().filter(|(_, call)| call.in_saga) {
            let steps = instances.entry(call.task.job % INSTANCES).or_default();
            steps.insert(arrival.note.call, &arrival.note.saga);
        }
        for (instance, steps) in instances {
            let mut committed = Vec::new();
            for (call, seen) in steps {
                ensure!(
                    *seen == committed,
                    "in saga {instance}, call {call} saw {seen:?} after {committed:?}"
                );
                committed.push(call);
                if run.record.facts().any(|Finished(last)| *last == call) {
                    committed.clear();
                }
            }
        }
        Ok(())
    }
}

impl Sagas {
    pub(crate) fn handler<M: Carrier, T: Table>(&self, with_tx: bool) -> Configured<M> {
        let handler = match with_tx {
            true => step_in_transaction::<M, T>.configured(),
            false => step::<M>.configured(),
        };
        let handler = handler.starts_saga(|message: &M| message.job() % INSTANCES);
        match self.late {
            Late::DeadLetter => handler,
            Late::Handled => handler.on_late(plain::<M>),
            Late::Restarts => handler.restart_late(),
        }
    }
}

async fn step<M: Carrier>(
    message: M,
    ctx: Context,
    here: Here,
    mut saga: Saga<Counted>,
) -> Result<M::Reply, BoxError> {
    count(message.job(), &ctx, &here, &mut saga).await?.behave().await.map(|()| message.reply())
}

async fn step_in_transaction<M: Carrier, T: Table>(
    message: M,
    ctx: Context,
    here: Here,
    mut saga: Saga<Counted>,
    mut tx: InTransaction<T>,
) -> Result<M::Reply, BoxError> {
    let call = count(message.job(), &ctx, &here, &mut saga).await?;
    call.write_row(&mut *tx).await?;
    call.behave().await.map(|()| message.reply())
}

async fn count(
    job: u32,
    ctx: &Context,
    here: &Here,
    saga: &mut Saga<Counted>,
) -> Result<Running, BoxError> {
    let call = here.begin(job, ctx, Source::Handler).await;
    here.stage.record().calls[call.number].in_saga = true;
    call.send_note(ctx, saga.0.clone()).await?;
    saga.0.push(call.number);
    SagaTimeouts::set(here, saga)?;
    if here.options.get::<Sagas>().is_some_and(|sagas| saga.0.len() >= sagas.steps) {
        here.stage.record().keep(Finished(call.number));
        saga.finish();
    }
    Ok(call)
}
