use std::sync::Arc;

use busway::DeadReason;
use busway::handler::{Configured, InTransaction};
use busway::prelude::*;
use busway::sqlx::PgConnection;

use super::Feature;
use crate::checks::{Run, Verdict, ensure};
use crate::dice::Dice;
use crate::stage::record::Source;
use crate::stage::{Ledger, Process, Table};
use crate::workload::handlers::{Handlers, Here, Setting};
use crate::workload::messages::Carrier;

/// Each handler has a reaction to its final failure, which sends a note.
#[derive(Debug)]
pub(crate) struct OnExhausted {
    pub(crate) with_tx: bool,
}

impl Feature for OnExhausted {
    fn draw(dice: &mut Dice) -> Option<Self> {
        dice.one_in(2).then(|| Self { with_tx: dice.one_in(3) })
    }

    fn handlers(&self, handlers: Handlers, process: &Arc<Process>) -> Handlers {
        handlers.each(&Reaction { with_tx: self.with_tx, process })
    }

    fn needs_transactions(&self) -> bool {
        self.with_tx
    }

    /// Each dead letter has had its reaction, also if another message has its idempotency key.
    fn check(&self, run: &Run<'_>) -> Verdict {
        if !run.case.always::<Self>() {
            return Ok(());
        }
        let was_read = |reason| reason != DeadReason::Unhandled;
        for (task, _) in run.letters().filter(|(_, letter)| was_read(letter.reason())) {
            ensure!(run.is_noted(task, Source::Reaction), "{task} is dead with no reaction");
        }
        Ok(())
    }
}

struct Reaction<'a> {
    with_tx: bool,
    process: &'a Process,
}

impl Setting for Reaction<'_> {
    fn apply<M: Carrier>(&self, handler: Configured<M>) -> Configured<M> {
        match (self.with_tx, self.process.stage.is_simulated()) {
            (false, _) => handler.on_exhausted(react::<M>),
            (true, true) => handler.on_exhausted(react_in_transaction::<M, Ledger>),
            (true, false) => handler.on_exhausted(react_in_transaction::<M, PgConnection>),
        }
    }
}

async fn react<M: Carrier>(message: M, ctx: Context, here: Here) -> Result<M::Reply, BoxError> {
    let call = here.begin(message.job(), &ctx, Source::Reaction).await;
    let sent = call.send_note(&ctx, Vec::new()).await;
    call.end(sent).map(|()| message.reply())
}

async fn react_in_transaction<M: Carrier, T: Table>(
    message: M,
    ctx: Context,
    here: Here,
    mut tx: InTransaction<T>,
) -> Result<M::Reply, BoxError> {
    let call = here.begin(message.job(), &ctx, Source::Reaction).await;
    call.write_row(&mut *tx).await?;
    let sent = call.send_note(&ctx, Vec::new()).await;
    call.end(sent).map(|()| message.reply())
}
