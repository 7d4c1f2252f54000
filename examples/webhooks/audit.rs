//! Holds the attempts of all workers against the limits.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use crate::service::{AT_ONCE, Attempt, LEASE, PER_SECOND};

const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn check(attempts: &[Attempt], killed: SystemTime) -> Result<()> {
    let most = |counts: fn(&Attempt, &Attempt) -> bool| {
        let beside = |one| attempts.iter().filter(|other| counts(one, other)).count();
        attempts.iter().map(beside).max().unwrap_or(0)
    };
    let in_a_second = most(|one, other| {
        one.hook.tenant == other.hook.tenant
            && (one.began..one.began + SECOND).contains(&other.began)
    });
    let at_once = most(|one, other| {
        one.hook.url == other.hook.url && (other.began..other.ended).contains(&one.began)
    });
    let of = |tenant| attempts.iter().filter(move |it| it.hook.tenant == tenant);
    let rate = rate_of(Vec::from_iter(of("flood").map(|it| it.began)), killed);
    let rungs = attempts.iter().filter(|it| it.hook.tenant != "dead" && it.number > 1).count();
    let waits = of("quiet").filter_map(|it| it.began.duration_since(it.hook.up_from).ok());

    println!("Most starts of one tenant in any second: {in_a_second} of {PER_SECOND}");
    println!("Most calls to one URL at once:           {at_once} of {AT_ONCE}");
    println!("Rate of the flooding tenant:             {rate:.1} a second");
    println!("Longest wait of the quiet tenant:        {:.0?}", waits.max().unwrap_or_default());
    println!(
        "Calls that the dead URL refused:         {}",
        of("dead").filter(|it| !it.succeeded()).count()
    );
    println!("Retries of healthy hooks:                {rungs}");
    ensure!(in_a_second <= PER_SECOND as usize && at_once <= AT_ONCE, "a limit was passed");
    ensure!(rate >= f64::from(PER_SECOND) * 0.9, "the allowed rate was not reached");
    ensure!(rungs == 0, "a healthy hook used a rung");
    Ok(())
}

/// Leaves out the first second's burst, and the lease for which the killed worker kept its permits.
fn rate_of(mut starts: Vec<SystemTime>, killed: SystemTime) -> f64 {
    starts.sort();
    let (Some(&first), Some(&last)) = (starts.first(), starts.last()) else { return 0.0 };
    let stretches = [first + SECOND..killed, killed + LEASE + SECOND..last];
    let counted = starts.iter().filter(|start| stretches.iter().any(|it| it.contains(start)));
    let lengths = stretches.iter().filter_map(|it| it.end.duration_since(it.start).ok());
    counted.count() as f64 / lengths.sum::<Duration>().as_secs_f64()
}
