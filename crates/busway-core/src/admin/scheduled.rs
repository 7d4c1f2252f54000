//! The messages that wait in the store under a schedule key.

use super::Admin;
use crate::backend::deadline::{self, within};
use crate::error::Error;
use crate::send::names;
use crate::store::{Depth, Due, Peek, Scheduled, TimedChange, TimedEntry};

impl Admin {
    /// Up to `limit` of the messages that can still be cancelled, soonest first.
    pub async fn scheduled(&self, limit: usize) -> Result<Vec<Scheduled>, Error> {
        let store = self.0.gateway.store("listing scheduled messages")?;
        Ok(within(deadline::CALL, store.backend().peek(&store.waiting_list(), Peek::first(limit)))
            .await?)
    }

    /// The message that waits under this schedule key, if one does.
    pub async fn scheduled_under(&self, key: &str) -> Result<Option<Scheduled>, Error> {
        let store = self.0.gateway.store("reading a scheduled message")?;
        names::check_key("schedule key", key).map_err(Error::BadName)?;
        Ok(within(deadline::CALL, store.backend().peek(&store.waiting_list(), Peek::key(key)))
            .await?
            .pop())
    }

    /// Makes a scheduled message due now.
    pub async fn run_now(&self, Scheduled { key, envelope, .. }: Scheduled) -> Result<(), Error> {
        let store = self.0.gateway.store("running a scheduled message")?;
        store
            .change_waiting(TimedChange::Add(TimedEntry::new(Some(key), Due::Now, envelope)))
            .await?;
        Ok(())
    }

    /// How many messages wait in the store to go to the broker. The [parked](Self::parked) ones count
    /// as dead.
    pub async fn scheduled_depth(&self) -> Result<Depth, Error> {
        let store = self.0.gateway.store("counting scheduled messages")?;
        Ok(within(deadline::CALL, store.backend().depth(&store.waiting_list())).await?)
    }
}
