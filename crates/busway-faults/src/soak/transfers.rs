//! The soak of transfers through `Tx`, in which a duplicate or a loss shows in a balance.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use busway::{Bus, header};
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::books::Books;
use super::havoc::Havoc;
use super::plan::Flaw;
use super::{Site, Work, drain, until_accepted};
use crate::script::{MAIN, SIDE, Settings};

/// The sender waits while this many transfers are unfinished.
const MOST_UNFINISHED: u64 = 5_000;
const SENDS_IN_FLIGHT: usize = 200;

/// What has been sent.
#[derive(Default)]
struct Tally {
    accepted: Cell<u64>,
    copies: Cell<u64>,
}

impl Tally {
    /// Each transfer makes a debit and a credit.
    fn entries_owed(&self) -> u64 {
        2 * self.accepted.get()
    }
}

pub(super) async fn soak(site: &Arc<Site>, count: u64) -> Result<bool> {
    let havoc = Havoc::new(site).await?;
    let bus = havoc.sender().await?;
    let books = Books::open(site.store.as_ref().unwrap_or(&site.url), site.seed).await?;
    let began = SystemTime::now();

    let (tally, runs) = (Tally::default(), Arc::new(AtomicU64::new(0)));
    let work = async {
        feed(site, &bus, &books, count, &tally).await?;
        havoc.calm();
        havoc.relieved().await;
        drain(&site.plan, async || Ok((2 * count).saturating_sub(books.entries()))).await?;
        // Every duplicate must have had its chance, also those that a dead worker held.
        sleep(Duration::from_secs(15)).await;
        drain(&site.plan, async || unfinished(&bus).await).await
    };
    // A connection that is cut under a handler fails its attempt, so the ladder is long.
    let ladder = vec![Duration::from_millis(200); 30];
    let counter = Arc::clone(&runs);
    let result = tokio::select! {
        result = havoc.around(
            |settings| Settings { banks: true, ladder: ladder.clone(), ..settings },
            move |_| _ = counter.fetch_add(1, Relaxed),
            || (books.entries()..tally.entries_owed()).map(|it| (Work::Transfers, it)).collect(),
            work,
        ) => result,
        never = books.follow() => match never {},
        never = site.show_progress(|| format!("{} entries", books.entries())) => match never {},
    };
    println!("{havoc}");
    result?;

    let (entries, wrong) = books.check(count).await?;
    let (stuck, mut dead) = (unfinished(&bus).await?, 0);
    for endpoint in [MAIN, SIDE] {
        let letters = bus.admin().dead_letters(endpoint);
        for letter in letters.filter(move |it| it.dead_at() >= Some(began)).list().await? {
            site.say(format_args!("{} is dead: {}", letter.id(), letter.error()));
            dead += 1;
        }
    }
    println!("{:<24}{count}", "transfers");
    println!("{:<24}{}", "duplicates injected", tally.copies.get());
    println!("{:<24}{}", "commits tried", runs.load(Relaxed));
    println!("{:<24}{entries} of {}", "entries", 2 * count);
    println!("{:<24}{dead}\n{:<24}{stuck}", "dead", "left in the queues");
    println!("{:<24}{wrong} of {}", "wrong balances", Books::ACCOUNTS);
    Ok(wrong + dead + stuck == 0 && havoc.is_withstood())
}

async fn feed(site: &Site, bus: &Bus, books: &Books, count: u64, tally: &Tally) -> Result<()> {
    let mut rng = Rng::with_seed(site.seed);
    // One copy races its original, and another comes long after it.
    let with_copies = (0..count).flat_map(|number| {
        let copy = match rng.u8(..20) {
            0 => Some(number),
            1 => Some(rng.u64(..=number)),
            _ => None,
        };
        tally.copies.update(|copies| copies + u64::from(copy.is_some()));
        [(number, true)].into_iter().chain(copy.map(|copy| (copy, false)))
    });
    let paced = stream::iter(with_copies).then(async |(number, is_original)| {
        let is_ahead = || number.saturating_sub(books.entries() / 2 + MOST_UNFINISHED);
        if is_ahead() > 0 {
            drain(&site.plan, async || Ok(is_ahead())).await?;
            anyhow::ensure!(is_ahead() == 0, "the transfers have come to a standstill");
        }
        Ok((number, is_original))
    });
    let send = async |(number, is_original)| {
        until_accepted(async || {
            let sending = bus.send(books.transfer(number));
            match site.plan.flaw {
                Some(Flaw::NewIds) => sending.await,
                _ => sending.header(header::ID, books.id_of(number)).await,
            }
        })
        .await?;
        tally.accepted.update(|accepted| accepted + u64::from(is_original));
        Ok(())
    };
    paced.try_for_each_concurrent(SENDS_IN_FLIGHT, send).await
}

async fn unfinished(bus: &Bus) -> Result<u64> {
    let mut count = 0;
    for endpoint in [MAIN, SIDE] {
        let depth = bus.admin().depth(endpoint).await?;
        count += depth.ready + depth.in_flight.unwrap_or(0) + depth.delayed.unwrap_or(0);
    }
    Ok(count)
}
