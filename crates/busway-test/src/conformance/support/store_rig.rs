use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use busway::store::{
    Answer, Changes, Connection, DeadLetterCursor, Due, GroupChange, GroupedEntry, List, Peek,
    ReceiverOptions, Record, RecordChange, RecordKey, Scheduled, Setup, Store, TimedChange,
    TimedEntry,
};
use busway::{BoxError, ClaimState, Clock};
use uuid::Uuid;

use super::envelopes::numbered;
use super::reader::Reader;
use super::time::AN_HOUR;
use crate::conformance::StoreFixture;
use crate::conformance::run::{Fixtures, SetUp};

/// One fresh store, and the ways to reach it. Each of them opens a connection of its own.
pub struct StoreRig {
    pub(crate) fixture: Arc<dyn StoreFixture>,
    clock: Clock,
}

impl<F: StoreFixture> SetUp<F> for StoreRig {
    async fn set_up(fixtures: Fixtures) -> Result<Self, BoxError> {
        let fixture = fixtures.create::<F>().await?;
        Ok(Self { clock: fixture.clock(), fixture })
    }
}

impl StoreRig {
    pub(crate) fn now(&self) -> SystemTime {
        self.clock.now()
    }

    /// The present, cut to whole milliseconds.
    pub(crate) fn this_millisecond(&self) -> SystemTime {
        let since_epoch = self.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        UNIX_EPOCH + Duration::from_millis(since_epoch.as_millis() as u64)
    }

    /// A prepared store.
    pub(crate) async fn store(&self) -> Result<Arc<dyn Store>, BoxError> {
        let store = self.fixture.connect_store().await?;
        store.prepare(Setup::Create).await?;
        Ok(store)
    }

    /// An attempt of its own at the message that every such attempt shares.
    pub(crate) async fn attempt(&self) -> Result<Attempt, BoxError> {
        Ok(Attempt { store: self.store().await?, owner: self.clock.new_id() })
    }

    pub(crate) async fn list(&self) -> Result<TestList, BoxError> {
        self.list_of("amqp://broker.example:5672/shop").await
    }

    pub(crate) async fn list_of(&self, name: &str) -> Result<TestList, BoxError> {
        Ok(TestList { store: self.store().await?, list: List::Timed(name.to_owned()) })
    }

    pub(crate) async fn grouped(&self, name: &str) -> Result<TestList, BoxError> {
        Ok(TestList { store: self.store().await?, list: List::Grouped(name.to_owned()) })
    }

    /// Makes one change to a record, over a new connection.
    pub(crate) async fn change(&self, change: RecordChange) -> Result<Answer, BoxError> {
        only(apply(&*self.store().await?, Changes::Records(&[change]), None).await?)
    }
}

impl fmt::Debug for StoreRig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreRig").finish_non_exhaustive()
    }
}

pub(crate) struct Attempt {
    store: Arc<dyn Store>,
    owner: Uuid,
}

/// The three writes that the core makes to a record under a hash.
#[derive(Clone, Copy)]
pub(crate) enum MarkAction {
    Claim(Duration),
    Complete(Duration),
    Free,
}

impl Attempt {
    pub(crate) async fn mark(&self, action: MarkAction) -> Result<ClaimState, BoxError> {
        only(self.mark_all([(0, action)]).await?)
    }

    /// Changes the marks of several numbered messages in one call.
    pub(crate) async fn mark_all(
        &self,
        actions: impl IntoIterator<Item = (u32, MarkAction)>,
    ) -> Result<Vec<ClaimState>, BoxError> {
        let (actions, owner) = (Vec::from_iter(actions), self.owner.as_u128());
        let changes = Vec::from_iter(actions.iter().map(|&(number, action)| {
            let key = Uuid::from_u128(number.into());
            match action {
                MarkAction::Claim(lease) => {
                    write(key, owner, "").expecting(owner).expiring_in(lease).volatile()
                }
                MarkAction::Complete(retention) => write(key, 0, "").expiring_in(retention),
                MarkAction::Free => RecordChange::delete(key).expecting(owner),
            }
        }));
        let answers = apply(&*self.store, Changes::Records(&changes), None).await?;
        let state = |((_, action), answer)| match (action, answer) {
            (MarkAction::Complete(_), Answer::Made) => ClaimState::Done,
            (_, answer) => answer.into(),
        };
        Ok(actions.into_iter().zip(answers).map(state).collect())
    }
}

/// One list of a store.
pub(crate) struct TestList {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) list: List,
}

impl TestList {
    /// Says whether the change was made.
    pub(crate) async fn change(&self, change: TimedChange) -> Result<bool, BoxError> {
        Ok(only(self.change_all(&[change]).await?)? == Answer::Made)
    }

    pub(crate) async fn change_all(&self, all: &[TimedChange]) -> Result<Vec<Answer>, BoxError> {
        apply(&*self.store, Changes::Timed(self.list.name(), all), None).await
    }

    pub(crate) async fn append(&self, entries: &[(&str, u32)]) -> Result<(), BoxError> {
        let entries = in_groups(entries);
        apply(&*self.store, Changes::Grouped(self.list.name(), &entries), None).await.map(drop)
    }

    /// Adds a message if the list's record has no version but `from`, and gives it the next one.
    pub(crate) fn guarded(&self, from: u128, due: Due, number: u32) -> TimedChange {
        let key = RecordKey::named("ticks", self.list.name(), "report");
        let entry = TimedEntry::new(None, due, numbered(number));
        TimedChange::Add(entry.guarded_by(write(key, from + 1, "rule").expecting(from)))
    }

    pub(crate) async fn open(&self) -> Result<Reader, BoxError> {
        self.open_with_lease(AN_HOUR).await
    }

    pub(crate) async fn open_with_lease(&self, lease: Duration) -> Result<Reader, BoxError> {
        Ok(Reader::new(self.store.receiver(&self.list, ReceiverOptions::new(lease)).await?, 100))
    }

    pub(crate) async fn peek(&self, which: Peek<'_>) -> Result<Vec<Scheduled>, BoxError> {
        Ok(self.store.peek(&self.list, which).await?)
    }

    /// The keys that can still be cancelled, soonest first.
    pub(crate) async fn change_group(&self, change: GroupChange) -> Result<Answer, BoxError> {
        let (List::Grouped(name) | List::Timed(name)) = &self.list;
        Ok(super::envelopes::one(self.store.apply(Changes::Groups(name, &[change]), None).await)?)
    }

    pub(crate) async fn keys(&self) -> Result<Vec<String>, BoxError> {
        Ok(self.peek(Peek::first(100)).await?.into_iter().map(|one| one.key).collect())
    }

    pub(crate) async fn parked(&self) -> Result<Box<dyn DeadLetterCursor>, BoxError> {
        Ok(self.store.dead_letters(&self.list).await?)
    }

    /// How many messages it holds, in any state.
    pub(crate) async fn count(&self) -> Result<u64, BoxError> {
        let depth = self.store.depth(&self.list).await?;
        Ok(depth.ready + depth.dead + depth.in_flight.unwrap_or(0) + depth.delayed.unwrap_or(0))
    }

    /// Moves all its messages to another list, two at a time, and says how many that was.
    pub(crate) async fn move_to(&self, other: &Self) -> Result<usize, BoxError> {
        let mut moved = 0;
        while let more @ 1.. = self.store.move_messages(&self.list, &other.list, 2).await? {
            moved += more;
        }
        Ok(moved)
    }
}

pub(crate) async fn apply(
    store: &dyn Store,
    changes: Changes<'_>,
    transaction: Option<&mut Connection>,
) -> Result<Vec<Answer>, BoxError> {
    let answers = store.apply(changes, transaction).await;
    assert_eq!(answers.len(), changes.count(), "a store gives one answer for each change");
    Ok(answers.into_iter().collect::<Result<_, _>>()?)
}

pub(crate) fn named(name: impl Into<String>) -> RecordKey {
    RecordKey::named("test", "amqp://broker.example/{shop}", name)
}

/// One key of each sort.
pub(crate) fn both_keys() -> [RecordKey; 2] {
    [Uuid::from_u128(7).into(), named("seven")]
}

pub(crate) fn write(key: impl Into<RecordKey>, version: u128, value: &str) -> RecordChange {
    RecordChange::write(key, Record::new(version, value))
}

pub(crate) fn in_groups(entries: &[(&str, u32)]) -> Vec<GroupedEntry> {
    let entry = |&(group, number): &(&str, u32)| GroupedEntry::new(group.into(), numbered(number));
    entries.iter().map(entry).collect()
}

pub(crate) fn add(due: Due, number: u32) -> TimedChange {
    TimedChange::Add(TimedEntry::new(None, due, numbered(number)))
}

pub(crate) fn add_keyed(key: &str, due: Due, number: u32) -> TimedChange {
    TimedChange::Add(TimedEntry::new(Some(key.to_owned()), due, numbered(number)))
}

pub(crate) fn cancel(key: &str) -> TimedChange {
    TimedChange::Cancel(key.to_owned())
}

fn only<T: fmt::Debug>(answers: Vec<T>) -> Result<T, BoxError> {
    let [answer] = answers.try_into().map_err(|all| format!("one change was answered {all:?}"))?;
    Ok(answer)
}
