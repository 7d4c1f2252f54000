//! The step that lets an attempt run only once its limits allow.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::Either;

use super::pass::Pass;
use super::rules::Limit;
use super::waiting::{Asked, Asker, Held};
use super::{Limiter, Rules, line};
use crate::attempt::{Context, Step};
use crate::consumer::Activity;
use crate::envelope::{DeadReason, Headers, header};
use crate::failure::{Advice, Failure, try_again_soon};
use crate::order;

const WHILE_STORE_FAILS: Duration = Duration::from_secs(1);
/// Resuming a key wakes its lines, so this is only for a wake-up that was lost.
const WHILE_PAUSED: Duration = Duration::from_secs(30);
/// A message asks again after this long, in case a deploy has raised its limit.
const LONGEST_SLEEP: Duration = Duration::from_mins(5);

pub(crate) struct Gate<S> {
    /// Set for every handler of an endpoint that has lines, even one with no rules of its own.
    pub(crate) limits: Option<(Arc<Limiter>, Rules)>,
    pub(crate) next: S,
}

impl<S: Step> Step for Gate<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
        match &self.limits {
            Some((limiter, rules)) if !is_only_ordered(limiter, rules) => {
                Either::Right(Box::pin(self.run_limited(limiter, rules, ctx)))
            }
            _ => Either::Left(self.next.run(ctx)),
        }
    }
}

/// Whether an ordered endpoint's handler has nothing to wait for.
fn is_only_ordered(limiter: &Limiter, rules: &Rules) -> bool {
    limiter.ordered.is_some() && rules.is_empty() && limiter.paused.is_known_to_be_empty()
}

impl<S: Step> Gate<S> {
    async fn run_limited(
        &self,
        limiter: &Arc<Limiter>,
        rules: &Rules,
        ctx: &Context,
    ) -> Result<(), Failure> {
        let envelope = ctx.envelope();
        // An expired message is dead-lettered without running, so it has nothing to wait for.
        let has_expired =
            envelope.time(header::EXPIRY_TIME).is_some_and(|it| it <= ctx.clock().now());
        let limits = if has_expired { Vec::new() } else { rules.apply(envelope)? };
        let line = match limiter.ordered {
            Some(_) => order::line_of(envelope),
            None => line::of_limits(&limits, rules, envelope),
        };
        let times_held =
            envelope.headers.get(header::HELD).and_then(|it| it.split(' ').next()?.parse().ok());
        let asker = Asker {
            is_in_line: limiter.ordered.is_some()
                || envelope.headers.get(header::LINE) == Some(&line),
            line,
            times_held: times_held.unwrap_or(0),
            owner: ctx.clock().new_id().as_u128() as u64,
        };

        let asked = ask(limiter, &limits, &asker, ctx).await;
        ctx.site().status.report(Activity::Store, asked.as_ref().err());
        let pass = match asked {
            Ok(Ok(pass)) => pass,
            Ok(Err(held)) if asker.is_in_line => return Err(stay(held, asker.times_held + 1)),
            Ok(Err(Held { reason, .. })) => {
                limiter.let_others_follow(ctx, usize::MAX, async {}).await;
                return Err(waits(&reason, Duration::ZERO, (header::LINE, &asker.line)));
            }
            Err(error) => {
                let held = Held { reason: error.to_string(), wait: WHILE_STORE_FAILS };
                return Err(stay(held, asker.times_held));
            }
        };
        let attempt = async {
            tokio::select! {
                biased;
                result = self.next.run(ctx) => result,
                () = pass.keep() => Err(try_again_soon("the message's permit was lost").into()),
            }
        };
        let result = match pass.is_probe() {
            true => attempt.await,
            false => limiter.let_others_follow(ctx, pass.room, attempt).await,
        };
        let _aside = ctx.site().permits.after_handler();
        pass.end(ctx, result).await
    }
}

async fn ask<'a>(
    limiter: &'a Arc<Limiter>,
    limits: &'a [Limit],
    asker: &Asker,
    ctx: &Context,
) -> Asked<Pass<'a>> {
    let paused = limiter.paused.current(ctx).await?;
    let of_order =
        limiter.ordered.filter(|_| !paused.is_empty()).map(|_| line::fit_key(asker.line.clone()));
    let mut keys = limits.iter().map(|limit| &limit.key).chain(&of_order);
    if let Some(key) = keys.find(|key| paused.contains(*key)) {
        return Ok(Err(Held { reason: format!("{key} is paused"), wait: WHILE_PAUSED }));
    }
    Pass::ask(limiter, limits, asker).await
}

/// Has the message sleep in its place.
fn stay(Held { reason, wait }: Held, times_held: u32) -> Failure {
    waits(&reason, wait.min(LONGEST_SLEEP), (header::HELD, &format!("{times_held} {reason}")))
}

fn waits(reason: &str, wait: Duration, header: (&str, &str)) -> Failure {
    let held = Some(Box::new(Headers::from_iter([header])));
    Failure { held, ..Failure::new(DeadReason::Failed, Advice::Postpone(wait), reason) }
}
