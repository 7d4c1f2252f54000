//! The handlers of the endpoint under test. Each call sends a note, writes a row if it has a
//! transaction, and only then does what its job says.

use std::future::pending;
use std::sync::Arc;

use busway::handler::{Configured, InTransaction};
use busway::prelude::*;
use futures_util::future::join_all;

use super::Behaviour;
use super::messages::{Ask, Carrier, Did, Do, Ping, SECOND};
use crate::case::LEASE;
use crate::options::{Batched, Options, Sagas, Transactional};
use crate::stage::record::Source;
use crate::stage::{Process, Running, Table};

pub(crate) type Here = State<Arc<Process>>;

pub(crate) struct Handlers {
    pub(crate) command: Configured<Do>,
    pub(crate) request: Configured<Ask>,
    pub(crate) first: Configured<Did>,
    pub(crate) second: Configured<Did>,
}

/// Something that any handler can be given.
pub(crate) trait Setting {
    fn apply<M: Carrier>(&self, handler: Configured<M>) -> Configured<M>;
}

impl Handlers {
    /// Handlers with the arguments that the options call for. `T` is the store's connection.
    pub(crate) fn new<T: Table>(process: &Process) -> Self {
        Self {
            command: batched_or_single::<_, T>(process),
            request: single::<_, T>(&process.options),
            first: batched_or_single::<_, T>(process).named("first"),
            second: batched_or_single::<_, T>(process).named(SECOND),
        }
    }

    pub(crate) fn each(self, setting: &impl Setting) -> Self {
        Self {
            command: setting.apply(self.command),
            request: setting.apply(self.request),
            first: setting.apply(self.first),
            second: setting.apply(self.second),
        }
    }

    pub(crate) fn add_to(self, endpoint: Endpoint) -> Endpoint {
        let endpoint = endpoint.handle(async |_: Ping| {});
        endpoint.handle(self.command).handle(self.request).handle(self.first).handle(self.second)
    }
}

fn single<M: Carrier, T: Table>(options: &Options) -> Configured<M> {
    match (options.get::<Sagas>(), options.has::<Transactional>()) {
        (Some(sagas), with_tx) => sagas.handler::<M, T>(with_tx),
        (None, true) => in_transaction::<M, T>.configured(),
        (None, false) => plain::<M>.configured(),
    }
}

fn batched_or_single<M: Carrier<Reply = ()>, T: Table>(process: &Process) -> Configured<M> {
    let options = &process.options;
    let Some(batched) = options.get::<Batched>().filter(|_| !options.has::<Sagas>()) else {
        return single::<M, T>(options);
    };
    let handler = match options.has::<Transactional>() {
        true => batch_in_transaction::<M, T>.configured(),
        false => plain_batch::<M>.configured(),
    };
    handler.batch(batched.size.min(options.concurrency()), process.stage.time(batched.window))
}

pub(crate) async fn plain<M: Carrier>(
    message: M,
    ctx: Context,
    here: Here,
) -> Result<M::Reply, BoxError> {
    let call = here.begin(message.job(), &ctx, Source::Handler).await;
    call.send_note(&ctx, Vec::new()).await?;
    call.behave().await.map(|()| message.reply())
}

async fn in_transaction<M: Carrier, T: Table>(
    message: M,
    ctx: Context,
    here: Here,
    mut tx: InTransaction<T>,
) -> Result<M::Reply, BoxError> {
    let call = here.begin(message.job(), &ctx, Source::Handler).await;
    call.send_note(&ctx, Vec::new()).await?;
    call.write_row(&mut *tx).await?;
    call.behave().await.map(|()| message.reply())
}

type Results = Result<Vec<Result<(), BoxError>>, BoxError>;

async fn plain_batch<M: Carrier<Reply = ()>>(batch: Batch<M>, here: Here) -> Results {
    finish_batch(begin_batch(batch, &here).await?, &here).await
}

async fn batch_in_transaction<M: Carrier<Reply = ()>, T: Table>(
    batch: Batch<M>,
    here: Here,
    mut tx: InTransaction<T>,
) -> Results {
    let calls = begin_batch(batch, &here).await?;
    for call in &calls {
        call.write_row(&mut *tx).await?;
    }
    finish_batch(calls, &here).await
}

async fn begin_batch<M: Carrier>(batch: Batch<M>, here: &Here) -> Result<Vec<Running>, BoxError> {
    let mut calls = Vec::new();
    for (message, ctx) in batch.with_contexts() {
        let call = here.begin(message.job(), &ctx, Source::Handler).await;
        call.send_note(&ctx, Vec::new()).await?;
        calls.push(call);
    }
    Ok(calls)
}

async fn finish_batch(calls: Vec<Running>, here: &Here) -> Results {
    let mut results = join_all(calls.iter().map(Running::act)).await;
    if here.options.get::<Batched>().is_some_and(|batched| batched.fails_whole) {
        results = results.into_iter().map(|result| result.map(Ok)).collect::<Result<_, _>>()?;
    }
    Ok(calls.into_iter().zip(results).map(|(call, result)| call.end(result)).collect())
}

impl Running {
    /// Does what the job says, and ends the call.
    pub(crate) async fn behave(self) -> Result<(), BoxError> {
        let result = self.act().await;
        self.end(result)
    }

    async fn act(&self) -> Result<(), BoxError> {
        let stage = &self.process.stage;
        let behaviour = stage.case.job(self.task.job).behaviour_in(self.task);
        // Every other job takes no time, since quick handlers and slow ones take different paths.
        stage.sleep(self.task.job % 2).await;
        match behaviour {
            Behaviour::Slow => stage.sleep(LEASE * 3 / 2).await,
            Behaviour::Flaky(times) if self.earlier_calls < times => return Err("not yet".into()),
            Behaviour::Postpones if self.earlier_calls == 0 => {
                return Err(busway::postpone(stage.time(4)));
            }
            Behaviour::Succeeds | Behaviour::Flaky(_) | Behaviour::Postpones => {}
            Behaviour::Fails => return Err("it never works".into()),
            Behaviour::FailsPermanently => return Err(busway::permanent("it cannot work")),
            // This way the panic hook prints nothing.
            Behaviour::Panics => std::panic::resume_unwind(Box::new("it panics")),
            Behaviour::Hangs => pending().await,
            Behaviour::Kills => {
                stage.record().kills.push(self.task.job);
                self.process.crash(format_args!("by {}", self.task));
                pending().await
            }
        }
        Ok(())
    }
}
