//! Workers are replaced one at a time, while senders of both builds keep every endpoint busy.

mod audit;
mod traffic;

use std::cell::Cell;

use futures_util::future::try_join_all;
use traffic::Traffic;

use crate::support::*;

on_each_site!();

const KINDS: [Kind; 6] = [
    Kind::Plain,
    Kind::Subscriber,
    Kind::Idempotent,
    Kind::Ordered,
    Kind::Transactional,
    Kind::Saga,
];

/// Two run at a time, and each replaces the oldest. The second released one after the first of
/// today's is a restart in the middle of the deploy.
const WORKERS: [Build; 6] =
    [Build::Released, Build::Released, Build::Today, Build::Released, Build::Today, Build::Today];

/// How many jobs each worker completes on each endpoint before the deploy takes its next step.
const SHARE: usize = 10;

/// The senders wait for the workers beyond this, so a slow machine builds up no backlog.
const MOST_UNFINISHED: usize = 100;

/// A deploy keeps five processes and dozens of connections busy, so there is one at a time.
static MACHINE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

async fn scenario(site: &Site) -> Result<()> {
    let _alone = MACHINE.lock().await;
    let endpoints = site.endpoints("rolling", &KINDS);
    let spawn = |build: Build| build.spawn(site.settings());
    let workers = WORKERS.map(spawn).into_iter().collect::<Result<Vec<_>>>()?;
    let senders = [spawn(Build::Released)?, spawn(Build::Today)?];
    let (has_begun, is_over) = (Cell::new(false), Cell::new(false));

    start(&workers[0], &endpoints).await?;
    let deploy = async {
        for (place, worker) in workers.iter().enumerate().skip(1) {
            start(worker, &endpoints).await?;
            has_begun.set(has_begun.get() || worker.build == Build::Today);
            if let Some(oldest) = place.checked_sub(2).map(|place| &workers[place]) {
                try_join_all(endpoints.iter().map(|(name, _)| oldest.stop(name))).await?;
                oldest.kill().await?;
            }
            share_the_work(&workers[place - 1..=place], &endpoints).await?;
        }
        is_over.set(true);
        Ok(())
    };
    let mut traffic = Traffic::default();
    let feed = async {
        while !is_over.get() {
            // Today's first connection is a worker's, so it migrates under the released traffic.
            traffic.send_round(&senders[..=usize::from(has_begun.get())], &endpoints).await?;
            audit::keep_up(&traffic, &workers, MOST_UNFINISHED).await?;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(deploy, feed)?;
    audit::check(&traffic, &workers).await
}

async fn start(worker: &Peer, endpoints: &[(String, Kind)]) -> Result<()> {
    let starts = endpoints.iter().map(|(name, kind)| worker.start(Spec::new(name, *kind)));
    try_join_all(starts).await.map(drop)
}

async fn share_the_work(workers: &[Peer], endpoints: &[(String, Kind)]) -> Result<()> {
    let began = now();
    for (worker, (name, _)) in workers.iter().flat_map(|it| endpoints.iter().map(move |e| (it, e)))
    {
        let counts = |run: &Run| run.succeeded && run.endpoint == *name && run.span.start > began;
        let has_its_share = async || Ok((worker.runs(counts).len() >= SHARE).then_some(()));
        until(&format!("{:?} has its share of {name}", worker.build), has_its_share).await?;
    }
    Ok(())
}
