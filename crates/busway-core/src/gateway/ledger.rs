//! Keeps accounts that many attempts change, such as a key's use of a limit. Each is a record, which
//! expires once it says nothing any more.
//!
//! A worker folds all its attempts' changes to one account into one conditional write, and remembers
//! what it wrote. So a busy account costs a round trip for each batch, and not two for each message.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{Batched, Coalescer, Gateway};
use crate::clock::Clock;
use crate::store::{Answer, BrokerError, Record, RecordChange, RecordKey, Version};

/// A time or a duration in microseconds. Times count from 1970.
pub(crate) type Micros = u64;

const REMEMBERED_FOR: Duration = Duration::from_secs(10);
/// A record outlasts every worker's memory of it. A write is also made over an absent record, and
/// would otherwise bring back what others have since changed.
const SHORTEST_LIFE: Duration = Duration::from_secs(30);
const BATCH: usize = 1024;

pub(crate) fn micros(duration: Duration) -> Micros {
    duration.as_micros() as Micros
}

pub(crate) fn now(clock: &Clock) -> Micros {
    micros(clock.now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

/// What one record holds.
pub(crate) trait Account:
    Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// The kind of its record.
    const KIND: &str;

    /// From when it says no more than a new one.
    fn kept_until(&self) -> Micros;
}

pub(crate) struct Ledger<A: Account>(Coalescer<Accounts<A>>);

struct Accounts<A> {
    gateway: Arc<dyn AsRef<Gateway> + Send + Sync>,
    scope: String,
    /// When it was last emptied, and the records that have been seen since.
    known: Mutex<(Instant, HashMap<String, Known<A>>)>,
    /// A moving average of the time that a round trip takes.
    round_trip: Mutex<Duration>,
}

/// An account, and its record's version if it has one.
type Known<A> = (Option<Version>, A);
type Reply = Box<dyn Any + Send>;
type Change<A> = Box<dyn Fn(&mut A, Micros) -> Reply + Send + Sync>;

impl<A: Account> Ledger<A> {
    pub(crate) fn new(
        gateway: &Arc<impl AsRef<Gateway> + Send + Sync + 'static>,
        scope: &str,
    ) -> Self {
        let accounts = Accounts {
            gateway: Arc::clone(gateway) as _,
            scope: scope.to_owned(),
            known: Mutex::new((Instant::now(), HashMap::new())),
            round_trip: Mutex::default(),
        };
        Self(Coalescer::new(accounts, BATCH, 1))
    }

    /// Changes an account, even if the future is dropped. `change` is given the time, and is called
    /// again if another worker has changed the account first.
    pub(crate) fn update<R: Send + 'static, F: Fn(&mut A, Micros) -> R + Send + Sync + 'static>(
        &self,
        record: &str,
        change: F,
    ) -> impl Future<Output = Result<R, BrokerError>> + use<A, R, F> {
        let change: Change<A> = Box::new(move |account, now| Box::new(change(account, now)));
        let reply = self.0.submit((record.to_owned(), change));
        async { Ok(*reply.await?.downcast().expect("each change gets its own reply")) }
    }

    /// Whether this is so of an account as this worker last saw it.
    pub(crate) fn remembers(&self, record: &str, is_so: impl FnOnce(&A) -> bool) -> bool {
        self.0.target().known.lock().1.get(record).is_some_and(|(_, account)| is_so(account))
    }

    pub(crate) fn round_trip(&self) -> Duration {
        *self.0.target().round_trip.lock()
    }
}

impl<A: Account> Accounts<A> {
    /// Makes the changes to one account. If they come to nothing, it only checks that nobody else
    /// has changed it, which is quicker than a write.
    async fn change(&self, name: &str, changes: &[&Change<A>]) -> Result<Vec<Reply>, BrokerError> {
        let (gateway, key) =
            ((*self.gateway).as_ref(), RecordKey::named(A::KIND, &self.scope, name));
        let store = gateway.store("a shared count").map_err(BrokerError::refused)?;
        let (mut version, mut before) = self.known.lock().1.get(name).cloned().unwrap_or_default();
        loop {
            let (mut after, now) = (before.clone(), now(&gateway.clock));
            let replies = Vec::from_iter(changes.iter().map(|change| change(&mut after, now)));
            let (mut request, mut written) = (RecordChange::read(key.clone()), None);
            if after != before {
                let text = serde_json::to_string(&after).map_err(BrokerError::refused)?;
                let new = *written.insert(gateway.clock.new_id().as_u128());
                let life = Duration::from_micros(after.kept_until().saturating_sub(now));
                request = RecordChange::write(key.clone(), Record::new(new, text))
                    .expecting(version.unwrap_or(Version::MAX))
                    .expiring_in(life + SHORTEST_LIFE);
            }
            let (stands, found) = match store.change(request).await? {
                Answer::Made => (true, None),
                other => (
                    written.is_none() && other.clone().found().map(|it| it.version) == version,
                    other.found(),
                ),
            };
            if stands {
                let known = &mut self.known.lock().1;
                match written.or(version) {
                    Some(version) => known.insert(name.to_owned(), (Some(version), after)),
                    None => known.remove(name),
                };
                return Ok(replies);
            }
            version = found.as_ref().map(|record| record.version);
            before = found.and_then(|it| serde_json::from_str(&it.value).ok()).unwrap_or_default();
        }
    }
}

impl<A: Account> Batched for Accounts<A> {
    type Request = (String, Change<A>);
    type Reply = Reply;

    async fn call(&self, batch: &[Self::Request]) -> Vec<Result<Reply, BrokerError>> {
        let began = Instant::now();
        if self.known.lock().0 + REMEMBERED_FOR < began {
            *self.known.lock() = (began, HashMap::new());
        }
        let mut by_account = BTreeMap::<&str, (Vec<usize>, Vec<&Change<A>>)>::new();
        for (place, (name, change)) in batch.iter().enumerate() {
            by_account.entry(name).or_default().extend([(place, change)]);
        }
        let changed = Vec::from_iter(by_account.iter().map(|(name, it)| self.change(name, &it.1)));
        let changed = futures_util::future::join_all(changed).await;

        let mut results = Vec::with_capacity(batch.len());
        for ((places, _), replies) in by_account.values().zip(changed) {
            match replies {
                Ok(replies) => results.extend(places.iter().zip(replies.into_iter().map(Ok))),
                Err(error) => results.extend(places.iter().map(|at| (at, Err(error.clone())))),
            }
        }
        results.sort_unstable_by_key(|(place, _)| *place);
        let mut round_trip = self.round_trip.lock();
        *round_trip = (*round_trip * 7 + began.elapsed()) / 8;
        results.into_iter().map(|(_, result)| result).collect()
    }
}
