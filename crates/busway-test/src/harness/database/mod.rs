//! Lets a harness give its handlers transactions on a real database.
//!
//! Messages, marks and sagas stay in memory, where they follow the virtual clock. The database
//! holds only what handlers write, and its commit decides whether the part in memory counts.

mod outbox;
mod pace;
mod real_time;
mod store;

use std::convert::Infallible;
use std::sync::Arc;

use busway::Endpoint;
use busway::store::{Setup, Store};

use super::idle::{TICK, pause_clock};
use pace::{Pace, resume_clock};
use real_time::in_real_time;
use store::JoinedStore;

pub(super) struct Database {
    store: Arc<JoinedStore>,
    pace: Pace,
}

impl Database {
    pub(super) async fn open(url: &str, memory: Arc<dyn Store>) -> Self {
        resume_clock();
        let (real, transactions) = in_real_time(async {
            let real = busway::open_store(url).await?;
            let transactions = real.prepare(Setup::Create).await?.transactions;
            Ok::<_, busway::BoxError>((real, transactions))
        })
        .await
        .unwrap_or_else(|error| panic!("{error}"));
        let transactions = transactions.expect("the harness needs a PostgreSQL or SQLite database");
        let pace = Pace::default();
        Self { store: Arc::new(JoinedStore::new(memory, real, transactions, pace.clone())), pace }
    }

    pub(super) fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    pub(super) fn paced(&self, endpoint: Endpoint) -> Endpoint {
        endpoint.outer_layer(self.pace.layer())
    }

    /// Awaits `wait`, with the clock free to jump whenever no handler is running. Says whether none
    /// ran in all that time.
    pub(super) async fn jumping(&self, wait: impl Future<Output = ()>) -> bool {
        self.release_committed().await;
        let before = *self.pace.watch().borrow();
        let _resumes = Jump;
        tokio::select! {
            biased;
            never = self.keep_pace() => match never {},
            () = wait => {}
        }
        before.open == 0 && before == *self.pace.watch().borrow()
    }

    /// On the virtual clock alone a handler takes no time, so tests expect those that fell due to
    /// have ended.
    pub(super) async fn until_no_handler_runs(&self) {
        loop {
            _ = self.pace.watch().wait_for(|holds| holds.open == 0).await;
            if self.jumping(async { tokio::time::sleep(TICK).await }).await {
                return;
            }
        }
    }

    async fn keep_pace(&self) -> Infallible {
        let mut holds = self.pace.watch();
        loop {
            if holds.borrow_and_update().open == 0 {
                pause_clock();
            }
            _ = holds.changed().await;
            resume_clock();
            self.release_committed().await;
        }
    }

    async fn release_committed(&self) {
        self.store.release_committed().await.unwrap_or_else(|error| panic!("{error}"));
    }
}

/// Sets the clock running again however a wait ends.
struct Jump;

impl Drop for Jump {
    fn drop(&mut self) {
        resume_clock();
    }
}
