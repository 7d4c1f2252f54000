//! What goes on, and what waits, while a transaction holds the write lock.

use std::pin::pin;

use futures_util::future::{join, join_all};

use crate::support::*;

const BRIEF: Duration = Duration::from_millis(100);

#[tokio::test]
async fn a_lease_is_renewed_under_the_lock_and_with_the_runtime_blocked() -> Verdict {
    let file = File::create().await?;
    let (ours, theirs) = (open(&file.url()).await?, open(&file.url()).await?);
    send(&ours, ["renewed", "lapsed"]).await?;
    let held = reader(&ours, BRIEF).await?.fetch(2).await?;
    let receipts = Vec::from_iter(held.into_iter().map(|it| it.receipt));
    let lock = hold_the_lock(&file).await?;
    sleep(BRIEF * 2).await;

    // The renewal is for an hour, so the outcome does not depend on the machine's speed.
    let (renewer, standby) = (reader(&ours, AN_HOUR).await?, standby_runtime()?);
    let renew = || standby.block_on(renewer.renew(&receipts[..1], Runtime::Standby));
    let renewal =
        std::thread::scope(|scope| scope.spawn(renew).join()).map_err(|_| "it panicked")?;
    assert_eq!(renewal?.lost, []);
    lock.close().await?;

    assert_eq!(drain(&theirs).await?, ["lapsed"]);
    assert_eq!(renewer.renew(&receipts, Runtime::Application).await?.lost, receipts[1..]);
    Ok(())
}

#[tokio::test]
async fn a_process_can_start_and_look_under_the_lock() -> Verdict {
    let file = File::create().await?;
    send(&open(&file.url()).await?, [1]).await?;
    let _lock = hold_the_lock(&file).await?;
    let late = open(&file.url()).await?;
    assert_eq!(late.depth(JOBS).await?.ready, 1);
    assert!(reader(&late, BRIEF).await?.fetch(1).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn calls_that_are_dropped_while_they_wait_do_nothing() -> Verdict {
    let file = File::create().await?;
    let transport = open(&file.url()).await?;
    send(&transport, ["first"]).await?;
    let (reader, lock) = (reader(&transport, AN_HOUR).await?, hold_the_lock(&file).await?);
    assert!(timeout(BRIEF, join(reader.fetch(1), send(&transport, ["dropped"]))).await.is_err());
    // A try at the lock that began before the drop has ended once a later call is turned away.
    assert!(crate::support::reader(&transport, BRIEF).await?.fetch(1).await?.is_empty());
    lock.close().await?;
    send(&transport, ["second"]).await?;
    assert_eq!(drain(&transport).await?, ["first", "second"]);
    Ok(())
}

#[tokio::test]
async fn concurrent_sends_share_a_commit() -> Verdict {
    let file = File::create().await?;
    let transport = open(&file.url()).await?;
    let pages_logged =
        || std::fs::metadata(file.0.path().join("bus.db-wal")).map(|m| m.len() / 4096);
    let (before, lock) = (pages_logged()?, hold_the_lock(&file).await?);
    let mut sends = pin!(join_all((0..100).map(|number| send(&transport, [number]))));
    assert!(timeout(BRIEF, &mut sends).await.is_err());
    lock.close().await?;
    sends.await.into_iter().collect::<Result<(), _>>()?;
    // Each commit logs at least a page of the table and one of its index.
    assert!(pages_logged()? - before < 100);
    assert_eq!(transport.depth(JOBS).await?.ready, 100);
    Ok(())
}

#[tokio::test]
async fn a_send_that_fails_takes_no_other_of_its_commit_along() -> Verdict {
    let file = File::create().await?;
    let transport = open(&format!("{}?max_page_count=60", file.url())).await?;
    let lock = hold_the_lock(&file).await?;
    let bodies = ["before".to_owned(), "too large".repeat(100_000), "after".to_owned()];
    let mut sends = pin!(join_all(bodies.iter().map(|body| send(&transport, [body]))));
    assert!(timeout(BRIEF, &mut sends).await.is_err());
    lock.close().await?;
    assert_eq!(Vec::from_iter(sends.await.iter().map(Result::is_ok)), [true, false, true]);
    assert_eq!(drain(&transport).await?, ["before", "after"]);
    Ok(())
}

mod slow {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use tokio::sync::Semaphore;

    use super::*;

    #[tokio::test]
    async fn a_send_that_never_gets_the_lock_says_why() -> Verdict {
        let file = File::create().await?;
        let (transport, _lock) = (open(&file.url()).await?, hold_the_lock(&file).await?);
        assert_says(send(&transport, [1]).await, "an open transaction has kept this write waiting");
        assert_eq!(transport.depth(JOBS).await?.ready, 0);
        Ok(())
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_long_transaction_costs_other_handlers_neither_lease_nor_claim() -> Verdict {
        const LEASE: Duration = Duration::from_secs(4);

        #[derive(Serialize, Deserialize, Command)]
        #[message(name = "slow-job", to = "jobs")]
        struct Job;

        let file = File::create().await?;
        let (starts, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(Semaphore::new(0)));
        let handle =
            async |_: Job, starts: State<Arc<AtomicUsize>>, gate: State<Arc<Semaphore>>| {
                starts.fetch_add(1, SeqCst);
                gate.acquire().await.map(drop)
            };
        let mut workers = Vec::new();
        for _ in 0..2 {
            let bus = Bus::builder(open(&file.url()).await?).await?;
            let jobs = Endpoint::new(JOBS).lease(LEASE).idempotent().handle(handle);
            workers.push(bus.start([jobs.state(starts.clone()).state(gate.clone())]).await?);
            bus.send(Job).await?;
        }
        let claims = "SELECT count(*) FROM busway_records WHERE sweep > expires";
        until(&file, claims, 2).await?;

        let (transaction, _) = SqliteStore::connect(&file.url()).await?.begin(&[]).await?;
        sleep(LEASE * 2).await;
        transaction.commit().await?;
        sleep(LEASE / 2).await;
        gate.add_permits(1);

        until(&file, "SELECT count(*) FROM busway_messages", 0).await?;
        assert_eq!(starts.load(SeqCst), 2);
        Ok(())
    }
}
