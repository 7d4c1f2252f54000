use std::ops::Deref;
use std::sync::Arc;
use std::time::SystemTime;

use busway::handler::Configured;
use busway::{BoxError, Clock, Context, Envelope, Handler};
use tokio::sync::watch;

use super::envelopes::sorted;
use super::log::Log;
use super::messages::Numbered;

/// Makes handlers, and logs each call of them as it begins.
#[derive(Clone)]
pub(crate) struct Probe {
    calls: Log<Call>,
    clock: Clock,
    gate: watch::Sender<bool>,
}

/// One call of a [`Probe`]'s handler.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) number: u32,
    pub(crate) ctx: Context,
    pub(crate) at: SystemTime,
    gate: watch::Receiver<bool>,
}

impl Probe {
    pub(crate) fn new(clock: Clock) -> Self {
        Self { calls: Log::new(), clock, gate: watch::Sender::new(false) }
    }

    pub(crate) fn handler<M, F>(
        &self,
        body: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Configured<M>
    where
        M: Numbered,
        F: Future<Output = Result<(), BoxError>> + Send,
    {
        let Self { calls, clock, gate } = self.clone();
        let body = Arc::new(body);
        let handler = move |message: M, ctx: Context| {
            let call =
                Call { number: message.number(), ctx, at: clock.now(), gate: gate.subscribe() };
            calls.push(call.clone());
            body(call)
        };
        handler.configured()
    }

    pub(crate) fn succeeds<M: Numbered>(&self) -> Configured<M> {
        self.handler(async |_| Ok(()))
    }

    pub(crate) fn fails<M: Numbered>(&self) -> Configured<M> {
        self.handler(async |call: Call| Err(format!("number {} failed", call.number).into()))
    }

    pub(crate) fn fails_once<M: Numbered>(&self) -> Configured<M> {
        self.handler(async |call: Call| call.fail_until_attempt(2))
    }

    pub(crate) fn waits_at_the_gate<M: Numbered>(&self) -> Configured<M> {
        self.handler(Call::wait_at_the_gate)
    }

    pub(crate) fn open_the_gate(&self) {
        self.gate.send_replace(true);
    }
}

impl Deref for Probe {
    type Target = Log<Call>;

    fn deref(&self) -> &Log<Call> {
        &self.calls
    }
}

impl Call {
    pub(crate) async fn wait_at_the_gate(mut self) -> Result<(), BoxError> {
        self.gate.wait_for(|open| *open).await?;
        Ok(())
    }

    /// The time in one of the message's headers.
    pub(crate) fn time(&self, name: &str) -> Result<SystemTime, BoxError> {
        let envelope = Envelope { headers: self.ctx.headers().clone(), ..Envelope::default() };
        Ok(envelope.time(name).ok_or(format!("the header {name} holds no time"))?)
    }

    pub(crate) fn fail_until_attempt(&self, attempt: u32) -> Result<(), BoxError> {
        if self.ctx.attempt() < attempt { Err("not yet".into()) } else { Ok(()) }
    }
}

/// The numbers that were handled, lowest first.
pub(crate) fn handled(calls: &[Call]) -> Vec<u32> {
    sorted(calls.iter().map(|call| call.number))
}

/// The numbers that were handled, in the order that they began.
pub(crate) fn in_turn(calls: &[Call]) -> Vec<u32> {
    calls.iter().map(|call| call.number).collect()
}

pub(crate) fn attempts(calls: &[Call]) -> Vec<u32> {
    calls.iter().map(|call| call.ctx.attempt()).collect()
}
