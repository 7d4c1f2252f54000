//! The one source of time, ids and jitter, so that a test can replay a run from its seed.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;
use uuid::Uuid;

/// Where a bus gets the time of day and its random numbers.
#[derive(Clone, Debug)]
pub struct Clock {
    /// A time of day and the tokio instant that stands for it.
    origin: Option<(SystemTime, Instant)>,
    seeded: Option<Arc<Mutex<Xoshiro256PlusPlus>>>,
}

impl Clock {
    /// The system's clock and random numbers.
    pub fn system() -> Self {
        Self { origin: None, seeded: None }
    }

    /// A clock that starts at the present and moves with tokio's, also when that is paused.
    pub fn tokio() -> Self {
        Self { origin: Some((SystemTime::now(), Instant::now())), seeded: None }
    }

    /// A clock that starts at `start`, moves with tokio's and draws its numbers from `seed`.
    pub fn seeded(start: SystemTime, seed: u64) -> Self {
        Self {
            origin: Some((start, Instant::now())),
            seeded: Some(Arc::new(Mutex::new(Xoshiro256PlusPlus::seed_from_u64(seed)))),
        }
    }

    /// Whether tokio's clock stands still while the system's moves on. Tokio has no way to ask.
    pub fn tokio_is_paused() -> bool {
        let (before, system) = (Instant::now(), std::time::Instant::now());
        while system.elapsed().is_zero() {
            std::hint::spin_loop();
        }
        Instant::now() == before
    }

    /// The time of day.
    pub fn now(&self) -> SystemTime {
        match self.origin {
            Some((start, instant)) => start + instant.elapsed(),
            None => SystemTime::now(),
        }
    }

    /// How long it is until `time`, or zero if that has passed.
    pub fn until(&self, time: SystemTime) -> Duration {
        time.duration_since(self.now()).unwrap_or_default()
    }

    /// A new UUIDv7.
    pub fn new_id(&self) -> Uuid {
        self.new_id_at(self.now())
    }

    pub(crate) fn new_id_at(&self, now: SystemTime) -> Uuid {
        let millis = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let [random @ .., _, _, _, _, _, _] = self.random().to_le_bytes();
        uuid::Builder::from_unix_timestamp_millis(millis, &random).into_uuid()
    }

    /// Lengthens `wait` by up to a tenth, so that messages that failed together retry apart.
    pub(crate) fn jitter(&self, wait: Duration) -> Duration {
        wait.saturating_add(wait / 10_000 * (self.random() % 1000) as u32)
    }

    fn random(&self) -> u128 {
        match &self.seeded {
            Some(seeded) => seeded.lock().random(),
            None => rand::random(),
        }
    }
}

/// Stores a time as RFC 3339 with milliseconds, for `#[serde(with = ..)]`.
pub(crate) mod rfc_3339 {
    use std::time::SystemTime;

    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{:.3}", Timestamp::try_from(*time).unwrap_or(Timestamp::MAX)))
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<SystemTime, D::Error> {
        let time = String::deserialize(from)?.parse::<Timestamp>();
        time.map_err(de::Error::custom)?.try_into().map_err(de::Error::custom)
    }
}
