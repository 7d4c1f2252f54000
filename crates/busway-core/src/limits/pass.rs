//! What an attempt has been granted by its limits, from asking for it to giving it back.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use uuid::Uuid;

use super::breaker::Through;
use super::ledger::{self, Micros, micros};
use super::rate::Start;
use super::rules::Limit;
use super::waiting::{Asker, Decision};
use super::{Limiter, Rate, Rule};
use crate::attempt::Context;
use crate::breaker::{CircuitBreaker, may_be_an_outage};
use crate::envelope::header;
use crate::failure::{Advice, Failure};
use crate::store::{BrokerError, GroupChange};

/// Dropping it gives back whatever it has, as for an attempt that never ran.
pub(super) struct Pass<'a> {
    limiter: &'a Arc<Limiter>,
    owner: u64,
    circuits: Vec<(&'a str, CircuitBreaker, Through)>,
    permits: Vec<&'a str>,
    starts: Vec<(&'a str, Rate, Start)>,
    /// How many more messages with these keys could start now.
    pub(super) room: usize,
}

/// Why a message may not run yet, and when it is to ask again.
pub(super) struct Held {
    pub(super) reason: String,
    pub(super) wait: Duration,
}

impl Held {
    fn by_rate(key: &str, rate: Rate, wait: Micros) -> Self {
        Self {
            wait: Duration::from_micros(wait),
            reason: format!("{key} is at its rate of {rate}"),
        }
    }
}

/// A rate is asked last. Where it is likely to say no, asking it first saves taking a permit only to
/// give it back.
async fn held_by_a_contended_rate(
    limiter: &Limiter,
    limits: &[Limit],
    asker: &Asker,
    ctx: &Context,
) -> Result<Option<Held>, BrokerError> {
    let Some(Limit { rule: Rule::Rate(rate), key, record }) = limits.last() else {
        return Ok(None);
    };
    if asker.times_held > 0
        || !limiter.starts.remembers(record, |it| it.is_contended(ledger::now(ctx.clock())))
    {
        return Ok(None);
    }
    let (rate, asker) = (*rate, asker.clone());
    let wait =
        limiter.starts.update(record, move |it, now| it.hold_back(rate, &asker, now)).await?;
    Ok(wait.map(|wait| Held::by_rate(key, rate, wait)))
}

impl<'a> Pass<'a> {
    pub(super) async fn ask(
        limiter: &'a Arc<Limiter>,
        limits: &'a [Limit],
        asker: &Asker,
        ctx: &Context,
    ) -> Result<Result<Self, Held>, BrokerError> {
        if let Some(held) = held_by_a_contended_rate(limiter, limits, asker, ctx).await? {
            return Ok(Err(held));
        }
        let (circuits, permits, starts) = Default::default();
        let mut pass =
            Self { limiter, owner: asker.owner, circuits, permits, starts, room: usize::MAX };
        // The attempt must start within each rate's leeway, so a slow answer is asked for again.
        let rates = limits.iter().filter(|limit| matches!(limit.rule, Rule::Rate(_))).count();
        let mut leeway = limiter.starts.round_trip() * 4 * rates as u32;
        let mut unasked = limits;
        loop {
            for limit in unasked {
                if let Some(held) = pass.take(limit, asker.clone(), leeway).await? {
                    return Ok(Err(held));
                }
            }
            let now = ledger::now(ctx.clock());
            if pass.starts.iter().all(|(.., start)| now <= start.no_later_than) {
                pass.use_starts(now);
                return Ok(Ok(pass));
            }
            unasked = &limits[limits.len() - pass.starts.len()..];
            leeway = (leeway * 2).max(limiter.starts.round_trip() * 8);
            pass.give_back_starts();
        }
    }

    async fn take(
        &mut self,
        limit: &'a Limit,
        asker: Asker,
        leeway: Duration,
    ) -> Result<Option<Held>, BrokerError> {
        let (Limit { rule, key, record }, limiter) = (limit, self.limiter);
        let held = |wait, reason| Ok(Some(Held { wait: Duration::from_micros(wait), reason }));
        let most = match (*rule, limiter.ordered) {
            (Rule::Fair, None) => return Ok(None),
            // Partition keys take turns there, so a key with many of them is kept from every slot.
            (Rule::Fair, Some(slots)) => slots.div_ceil(2),
            (Rule::Concurrency(most), _) => most,
            (Rule::Breaker(breaker), _) => {
                match limiter
                    .circuits
                    .update(record, move |it, now| it.ask(breaker, &asker, now))
                    .await?
                {
                    Decision::Go(through) => self.circuits.push((record, breaker, through)),
                    Decision::Wait(wait) => {
                        return held(wait, format!("the circuit of {key} is open"));
                    }
                }
                return Ok(None);
            }
            (Rule::Rate(rate), _) => {
                let leeway = micros(leeway.max(rate.leeway()));
                match limiter
                    .starts
                    .update(record, move |it, now| it.take(rate, leeway, &asker, now))
                    .await?
                {
                    Decision::Go(start) => {
                        self.room = self.room.min(start.room);
                        self.starts.push((record, rate, start));
                    }
                    Decision::Wait(wait) => return Ok(Some(Held::by_rate(key, rate, wait))),
                }
                return Ok(None);
            }
        };
        // It is listed first, since the permit may be taken although the answer is lost.
        self.permits.push(record);
        let lease = micros(limiter.lease);
        match limiter
            .permits
            .update(record, move |it, now| it.take(most, lease, &asker, now))
            .await?
        {
            Decision::Go(room) => self.room = self.room.min(room),
            Decision::Wait(wait) => {
                self.permits.pop();
                return held(wait, format!("{key} is at its concurrency of {most}"));
            }
        }
        Ok(None)
    }

    /// Whether the attempt tries an open circuit. The rest of its line then waits for its result.
    pub(super) fn is_probe(&self) -> bool {
        self.circuits.iter().any(|(.., through)| *through == Through::AsProbe)
    }

    /// Keeps renewing the permits, and returns only when they can no longer be counted on.
    pub(super) async fn keep(&self) {
        let (owner, lease) = (self.owner, self.limiter.lease);
        let renew = async || loop {
            let renew = move |it: &mut super::concurrency::Permits, now| {
                it.renew(owner, now + micros(lease))
            };
            let each = Vec::from_iter(
                self.permits.iter().map(|it| self.limiter.permits.update(it, renew)),
            );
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
        let has_succeeded = result.is_ok() && ctx.skipped().is_none();
        let mut failure = result.as_mut().err().filter(|failure| may_be_an_outage(failure));
        let shows_something = has_succeeded || failure.is_some();
        while let Some((record, breaker, through)) = self.circuits.pop_if(|_| shows_something) {
            let circuits = &self.limiter.circuits;
            // A result that the store does not take is lost, and the next attempt has another.
            let Some(failure) = &mut failure else {
                if through != Through::Healthy {
                    let _ = circuits
                        .update(record, move |it, now| it.record_success(through, now))
                        .await;
                }
                continue;
            };
            let nanos =
                ctx.headers().get(header::FIRST_SETBACK).and_then(|it| it.parse::<u64>().ok());
            let id = Uuid::new_v5(&Uuid::NAMESPACE_OID, ctx.id().as_bytes()).as_u128() as u64;
            let message = (id, nanos.map(|nanos| nanos / 1000));
            failure.setback = nanos.is_none().then(|| ledger::now(ctx.clock()) * 1000);
            if let Ok(true) = circuits
                .update(record, move |it, now| it.record_failure(breaker, message, now))
                .await
            {
                failure.advice = Advice::Postpone(breaker.pause);
            }
        }
        join_all(self.free_permits(true)).await;
        result
    }

    /// From here on the starts count, even if the attempt is cancelled. The leeway that a slow store
    /// needed would cost a key that is at its rate a part of it, so what was not used is returned.
    fn use_starts(&mut self, now: Micros) {
        for (record, rate, start) in self.starts.drain(..) {
            let (latest, enough) = (now + micros(rate.leeway()), micros(rate.leeway()));
            if start.room == 0 && latest + enough < start.no_later_than {
                drop(
                    self.limiter
                        .starts
                        .update(record, move |it, _| it.bring_forward(rate, start, latest)),
                );
            }
        }
    }

    fn give_back_starts(&mut self) {
        for (record, rate, start) in self.starts.drain(..) {
            drop(self.limiter.starts.update(record, move |it, _| it.give_back(rate, start)));
        }
    }

    /// The permits are freed at once. Each future then wakes the line that is next for one.
    fn free_permits(&mut self, was_used: bool) -> Vec<BoxFuture<'static, ()>> {
        let free = |record| -> BoxFuture<'static, ()> {
            let (limiter, owner) = (Arc::clone(self.limiter), self.owner);
            let freed =
                limiter.permits.update(record, move |it, now| it.free(owner, was_used, now));
            Box::pin(async move {
                if let Ok(Some(line)) = freed.await {
                    drop(limiter.changes.submit(GroupChange::Wake(line)));
                }
            })
        };
        std::mem::take(&mut self.permits).into_iter().map(free).collect()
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
            runtime.spawn(join_all(self.free_permits(false)));
        }
    }
}
