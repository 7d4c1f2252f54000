//! What an attempt has been granted by its limits, from asking for it to giving it back.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::breaker::Through;
use super::concurrency::{Permit, Permits};
use super::rate::Start;
use super::rules::Limit;
use super::waiting::{Asked, Asker};
use super::{Limiter, Rate, Rule};
use crate::attempt::Context;
use crate::breaker::{CircuitBreaker, may_be_an_outage};
use crate::failure::Failure;
use crate::gateway::ledger::{Micros, micros};

/// Dropping it gives back whatever it has, as for an attempt that never ran.
pub(super) struct Pass<'a> {
    limiter: &'a Arc<Limiter>,
    circuits: Vec<(&'a str, CircuitBreaker, Through)>,
    permits: Vec<(&'a str, Permit)>,
    starts: Vec<(&'a str, Rate, Start)>,
    /// How many more messages with these keys could start now.
    pub(super) room: usize,
}

impl<'a> Pass<'a> {
    pub(super) async fn ask(
        limiter: &'a Arc<Limiter>,
        limits: &'a [Limit],
        asker: &Asker,
    ) -> Asked<Self> {
        // A rate is asked last. Where it is likely to say no, a look at it saves taking a permit
        // only to give it back.
        if let Some(last @ Limit { rule: Rule::Rate(rate), .. }) = limits.last()
            && let Err(held) = limiter.look_at_contended_rate(last, *rate, asker).await?
        {
            return Ok(Err(held));
        }
        let (circuits, permits, starts) = Default::default();
        let mut pass = Self { limiter, circuits, permits, starts, room: usize::MAX };
        // The attempt must start within each rate's leeway, so a slow answer is asked for again.
        let rates = limits.iter().filter(|limit| matches!(limit.rule, Rule::Rate(_))).count();
        let mut leeway = limiter.starts.round_trip() * 4 * rates as u32;
        let mut unasked = limits;
        loop {
            for limit in unasked {
                if let Err(held) = pass.take(limit, asker, leeway).await? {
                    return Ok(Err(held));
                }
            }
            let now = limiter.now();
            if pass.starts.iter().all(|(.., start)| now <= start.no_later_than) {
                pass.use_starts(now);
                return Ok(Ok(pass));
            }
            unasked = &limits[limits.len() - pass.starts.len()..];
            leeway = (leeway * 2).max(limiter.starts.round_trip() * 8);
            pass.give_back_starts();
        }
    }

    async fn take(&mut self, limit: &'a Limit, asker: &Asker, leeway: Duration) -> Asked<()> {
        let (record, limiter) = (&*limit.record, self.limiter);
        match (limit.rule, limiter.ordered) {
            (Rule::Fair, None) => Ok(Ok(())),
            // Partition keys take turns there, so a key with many of them is kept from every slot.
            (Rule::Fair, Some(slots)) => self.take_permit(limit, slots.div_ceil(2), asker).await,
            (Rule::Concurrency(most), _) => self.take_permit(limit, most, asker).await,
            (Rule::Breaker(breaker), _) => {
                let through = limiter.ask_circuit(limit, breaker, asker).await?;
                Ok(through.map(|through| self.circuits.push((record, breaker, through))))
            }
            (Rule::Rate(rate), _) => {
                let start = limiter.take_start(limit, rate, leeway, asker).await?;
                Ok(start.map(|start| {
                    self.room = self.room.min(start.room);
                    self.starts.push((record, rate, start));
                }))
            }
        }
    }

    async fn take_permit(&mut self, limit: &'a Limit, most: usize, asker: &Asker) -> Asked<()> {
        // It is listed first, since the permit may be taken although the answer is lost.
        self.permits.push((&limit.record, Permit::requested(asker)));
        let permit = self.limiter.take_permit(limit, most, asker).await?;
        self.permits.pop();
        Ok(permit.map(|permit| {
            self.room = self.room.min(permit.room);
            self.permits.push((&limit.record, permit));
        }))
    }

    /// Whether the attempt tries an open circuit. The rest of its line then waits for its result.
    pub(super) fn is_probe(&self) -> bool {
        self.circuits.iter().any(|(.., through)| *through == Through::AsProbe)
    }

    /// Keeps renewing the permits, and returns only when they can no longer be counted on.
    pub(super) async fn keep(&self) {
        let lease = self.limiter.lease;
        let renew_one = |&(record, Permit { owner, .. }): &(&str, Permit)| {
            let renew = move |it: &mut Permits, now| it.renew(owner, now + micros(lease));
            self.limiter.permits.update(record, renew)
        };
        let renew = async || loop {
            let each = Vec::from_iter(self.permits.iter().map(renew_one));
            if let Ok(kept) = join_all(each).await.into_iter().collect::<Result<Vec<_>, _>>() {
                return !kept.contains(&false);
            }
            tokio::time::sleep(lease / 30).await;
        };
        while !self.permits.is_empty() {
            tokio::time::sleep(lease / 3).await;
            if tokio::time::timeout(lease / 2, renew()).await != Ok(true) {
                return;
            }
        }
        std::future::pending().await
    }

    /// Tells the circuits how the attempt went, and then gives back the permits.
    pub(super) async fn end(
        mut self,
        ctx: &Context,
        mut result: Result<(), Failure>,
    ) -> Result<(), Failure> {
        let limiter = self.limiter;
        let has_succeeded = result.is_ok() && ctx.skipped().is_none();
        let mut failure = result.as_mut().err().filter(|failure| may_be_an_outage(failure));
        let shows_something = has_succeeded || failure.is_some();
        while let Some((record, breaker, through)) = self.circuits.pop_if(|_| shows_something) {
            match &mut failure {
                Some(failure) => limiter.record_failure(record, breaker, ctx, failure).await,
                None => limiter.record_success(record, through).await,
            }
        }
        let now = limiter.now();
        for (record, permit) in self.permits.extract_if(.., |(_, it)| now < it.reusable_until) {
            limiter
                .keep(|reserve| reserve.permits.entry(record.to_owned()).or_default().push(permit));
        }
        self.free_permits(true).await;
        result
    }

    /// From here on the starts count, even if the attempt is cancelled. The leeway that a slow store
    /// needed would cost a key that is at its rate a part of it, so what was not used is returned.
    fn use_starts(&mut self, now: Micros) {
        let starts = &self.limiter.starts;
        for (record, rate, start) in self.starts.drain(..) {
            let (latest, enough) = (now + micros(rate.leeway()), micros(rate.leeway()));
            if start.room == 0 && latest + enough < start.no_later_than {
                drop(starts.update(record, move |it, _| it.bring_forward(rate, start, latest)));
            }
        }
    }

    fn give_back_starts(&mut self) {
        for (record, rate, start) in self.starts.drain(..) {
            drop(self.limiter.starts.update(record, move |it, _| it.give_back(rate, start)));
        }
    }

    fn free_permits(&mut self, was_used: bool) -> impl Future<Output = Vec<()>> + use<> {
        let limiter = self.limiter;
        join_all(
            self.permits
                .drain(..)
                .map(|(record, it)| limiter.free_permit(record, it.owner, was_used)),
        )
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.give_back_starts();
        for (record, ..) in self.circuits.iter().filter(|it| it.2 == Through::AsProbe) {
            drop(self.limiter.circuits.update(record, |it, now| it.forgo_probe(now)));
        }
        if let (false, Ok(runtime)) =
            (self.permits.is_empty(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(self.free_permits(false));
        }
    }
}
