//! What holds for each of the four kinds of receiver.

use std::sync::Arc;
use std::time::Duration;

use busway::store::{Changes, GroupedEntry, Store, TimedChange, TimedEntry};
use busway::transport::{
    Access, Due, FETCH_BYTES, Outcome, Receiver, ReceiverOptions, Runtime, Settlement, Setup,
    Transport, standby_runtime,
};
use busway_pgmq::PgmqTransport;
use busway_postgres::sqlx::PgPool;
use busway_test::conformance::StoreExt;
use tokio::runtime::Builder;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Queue,
    Sole,
    Waiting,
    Lines,
    /// Lines that transactions add to.
    Outbox,
}

/// One receiver, and the means to send to it.
pub(crate) struct Rig {
    pub(crate) transport: PgmqTransport,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) receiver: Box<dyn Receiver>,
    pool: PgPool,
    source: Source,
}

impl Rig {
    pub(crate) async fn open(database: &TestDatabase, source: Source) -> Self {
        let (transport, queue) = database.jobs().await;
        let store = transport.store().unwrap();
        store.prepare(Setup::Create).await.unwrap();
        let receiver = match source {
            Source::Queue => Ok(queue),
            Source::Sole => {
                transport
                    .receiver("jobs", ReceiverOptions::new(HOUR).with_access(Access::Exclusive))
                    .await
            }
            Source::Waiting => store.open_timed("bus", HOUR).await,
            Source::Lines | Source::Outbox => store.open_grouped("bus/jobs", HOUR).await,
        };
        Self { transport, store, receiver: receiver.unwrap(), pool: database.pool.clone(), source }
    }

    /// Sends a body. In lines, it joins the one named by `number`.
    pub(crate) async fn send(&self, number: usize, body: &str) {
        let envelope = job(body).envelope;
        match self.source {
            Source::Queue | Source::Sole => {
                self.transport.send(&[job(body)], None).await.remove(0).unwrap();
            }
            Source::Waiting => {
                let add = TimedChange::Add(TimedEntry::new(None, Due::Now, envelope));
                self.store.change_timed("bus", &[add]).await.unwrap();
            }
            Source::Lines => {
                let keyed = GroupedEntry::new(number.to_string(), envelope);
                self.store.append("bus/jobs", &[keyed]).await.unwrap();
            }
            Source::Outbox => {
                let keyed = [GroupedEntry::new(number.to_string(), envelope)];
                let mut tx = self.pool.begin().await.unwrap();
                let append = self.store.apply(Changes::Grouped("bus/jobs", &keyed), Some(&mut *tx));
                append.await.remove(0).unwrap();
                tx.commit().await.unwrap();
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_fetch_stops_at_about_a_megabyte_and_the_wait_after_it_ends_at_once() {
    // The server compresses the text to almost nothing, and stores the numbers larger than they are.
    let text = format!("\"{}\"", "x".repeat(FETCH_BYTES * 2 / 5));
    let numbers = format!("[{}1]", "1,".repeat(FETCH_BYTES / 10));
    let bodies = [["1"; 8], [&*text; 8], [&*numbers; 8]].concat();
    for source in [Source::Queue, Source::Sole, Source::Waiting, Source::Lines] {
        let database = TestDatabase::new().await;
        let rig = Rig::open(&database, source).await;
        for (number, body) in bodies.iter().enumerate() {
            rig.send(number, body).await;
        }

        let mut received = Vec::new();
        while received.len() < bodies.len() {
            let batch = take(&*rig.receiver).await;
            let before_the_last = batch.iter().rev().skip(1);
            let bytes: usize = before_the_last.map(|delivery| delivery.envelope.size()).sum();
            assert!(bytes < FETCH_BYTES, "{source:?} went on after {bytes} bytes");
            for delivery in batch {
                let done = Settlement::new(delivery.receipt.clone(), Outcome::Done);
                rig.receiver.settle(&[done]).await.unwrap();
                received.push(delivery.envelope.body);
            }
        }
        assert!(received == bodies, "{source:?} lost the order");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_lease_is_renewed_on_standby_while_nothing_drives_the_receivers_runtime() {
    for (source, table) in [
        (Source::Queue, "pgmq.q_jobs"),
        (Source::Waiting, "busway.waiting"),
        (Source::Lines, "busway.heads"),
    ] {
        let database = TestDatabase::new().await;
        let blocked = Builder::new_current_thread().enable_all().build().unwrap();
        let (rig, receipt) = tokio::task::block_in_place(|| {
            blocked.block_on(async {
                let rig = Rig::open(&database, source).await;
                rig.send(0, "1").await;
                let receipt = take(&*rig.receiver).await[0].receipt.clone();
                (rig, receipt)
            })
        });
        database.run(&format!("UPDATE {table} SET vt = now() + interval '5 minutes'")).await;
        let renewing_from = database.ask("SELECT now()").await;

        let renewal = async move { (rig.receiver.renew(&[receipt], Runtime::Standby).await, rig) };
        let (lost, _rig) = in_time(standby_runtime().unwrap().spawn(renewal)).await.unwrap();

        assert_eq!(lost.unwrap().lost, []);
        let is_renewed = format!("SELECT vt > now() + interval '50 minutes' FROM {table}");
        assert_eq!(database.ask(&is_renewed).await, "t");
        let newer = format!(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
             AND application_name = 'busway' AND backend_start > '{renewing_from}'"
        );
        in_time(async {
            while database.ask(&newer).await != "0" {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        })
        .await;
        blocked.shutdown_background();
    }
}
