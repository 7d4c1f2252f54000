use std::collections::{HashMap, HashSet};

use super::traffic::{KEYS, Traffic};
use crate::support::*;

/// The runs of each job in all workers, by its number, earliest first.
type Runs = HashMap<u64, Vec<Run>>;

/// The number of each job that a handler is done with, and whether that is an event's second one.
type Ends = HashSet<(u64, bool)>;

/// Waits until every job has ended, and checks how. The last worker must still be running.
pub(super) async fn check(traffic: &Traffic, workers: &[Peer]) -> Result<()> {
    keep_up(traffic, workers, 0).await?;
    let runs = gather(workers);
    println!("{} jobs ended in {} runs", traffic.jobs.len(), runs.values().flatten().count());

    let mut line_ends = HashMap::new();
    for (kind, Post { job, .. }) in &traffic.jobs {
        let runs = &runs[&job.number];
        ensure!(!runs.iter().any(Run::is_early), "a job ran before it was due: {runs:?}");
        ensure!(runs.iter().all(|run| run.job.text == job.text), "a job changed: {runs:?}");
        let successes: Vec<_> = runs.iter().filter(|run| run.succeeded).collect();
        let may_repeat = matches!(kind, Kind::Plain | Kind::Subscriber);
        ensure!(may_repeat || successes.len() == 1, "a duplicate ran: {successes:?}");
        if *kind == Kind::Ordered {
            let ahead_ended = line_ends.insert(job.key, successes[0].span.end);
            ensure!(ahead_ended <= Some(runs[0].span.start), "a job was out of order: {runs:?}");
        }
    }
    let survivor = workers.last().context("there is no worker")?;
    check_dead_letters(traffic, survivor).await?;
    check_sagas(traffic, workers, survivor).await
}

/// Waits until no more than `most` jobs are unfinished.
pub(super) async fn keep_up(traffic: &Traffic, workers: &[Peer], most: usize) -> Result<()> {
    let unfinished = || {
        let ends: Ends = workers.iter().flat_map(|worker| worker.pick(end_of)).collect();
        traffic.jobs.iter().filter(|job| !has_ended(job, &ends)).collect::<Vec<_>>()
    };
    let caught_up = until("the workers have caught up", async || {
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok((unfinished().len() <= most).then_some(()))
    });
    caught_up.await.with_context(|| {
        let unfinished = unfinished();
        format!("{} jobs are stuck or lost, such as {:?}", unfinished.len(), unfinished.first())
    })
}

fn gather(workers: &[Peer]) -> Runs {
    let mut all: Vec<_> = workers.iter().flat_map(|worker| worker.runs(|_| true)).collect();
    all.sort_by_key(|run| run.span.start);
    let mut runs = Runs::new();
    all.into_iter().for_each(|run| runs.entry(run.job.number).or_default().push(run));
    runs
}

fn end_of(run: &Run) -> Option<(u64, bool)> {
    let is_last = run.succeeded || run.job.script == Script::Doomed;
    is_last.then(|| (run.job.number, run.handler == "second"))
}

fn has_ended((kind, Post { job, .. }): &(Kind, Post), ends: &Ends) -> bool {
    let second_has = *kind != Kind::Subscriber || ends.contains(&(job.number, true));
    ends.contains(&(job.number, false)) && second_has
}

async fn check_dead_letters(traffic: &Traffic, reader: &Peer) -> Result<()> {
    let mut doomed = HashMap::<_, Vec<_>>::new();
    for (_, Post { to, job, .. }) in &traffic.jobs {
        doomed.entry(to).or_default().extend((job.script == Script::Doomed).then_some(job.number));
    }
    for (endpoint, doomed) in doomed {
        until(&format!("the dead letters of {endpoint} are {doomed:?}"), async || {
            let letters: Vec<Letter> = reader.ask(Order::ListDead(endpoint.clone())).await?;
            let mut dead: Vec<_> = letters.iter().map(|letter| letter.job.number).collect();
            dead.sort_unstable();
            dead.dedup();
            Ok((dead == doomed).then_some(()))
        })
        .await?;
    }
    Ok(())
}

/// A lost update would leave a step out of its saga's history, and a repeat would put it in twice.
async fn check_sagas(traffic: &Traffic, workers: &[Peer], sender: &Peer) -> Result<()> {
    for key in 0..KEYS {
        let steps =
            traffic.jobs.iter().filter(|it| it.0 == Kind::Saga && it.1.job.key == Some(key));
        let Some((_, first)) = steps.clone().next() else { continue };
        let closing = sender.send(Job::that(Script::Finish).under(key).to(&first.to)).await?;
        let closed = async || Ok(workers.iter().find_map(|worker| worker.runs_of(&closing).pop()));
        let mut history = until("a saga is closed", closed).await?.history;
        history.sort_unstable();
        let sent: Vec<_> = steps.map(|(_, post)| post.job.number).collect();
        ensure!(history == sent, "a saga was sent {sent:?}, and has {history:?}");
    }
    Ok(())
}
