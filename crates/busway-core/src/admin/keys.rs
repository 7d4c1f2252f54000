use super::Admin;
use crate::envelope::Envelope;
use crate::error::Error;
use crate::limits::WaitingKey;
use crate::limits::keys::Keys;
use crate::send::names;

/// The keys of an endpoint that has limits or is ordered.
impl Admin {
    /// The `limit` keys under which the most messages wait, with the reason, and any that are paused.
    pub async fn keys(&self, endpoint: &str, limit: usize) -> Result<Vec<WaitingKey>, Error> {
        Ok(self.keys_of(endpoint)?.deepest(limit).await?)
    }

    /// Up to `limit` of the messages that wait under a key. They stay where they are.
    pub async fn peek_key(
        &self,
        endpoint: &str,
        key: &str,
        limit: usize,
    ) -> Result<Vec<Envelope>, Error> {
        Ok(self.keys_of(endpoint)?.peek(key, limit).await?)
    }

    /// Deletes the messages that wait under a key, and says how many. Those that are about to run,
    /// and retries that wait in the broker, are left.
    pub async fn purge_key(&self, endpoint: &str, key: &str) -> Result<u64, Error> {
        Ok(self.keys_of(endpoint)?.purge(key).await?)
    }

    /// Pauses or resumes one key in every worker, which takes a second. Its running handlers finish.
    pub async fn set_key_paused(
        &self,
        endpoint: &str,
        key: &str,
        paused: bool,
    ) -> Result<(), Error> {
        Ok(self.keys_of(endpoint)?.set_paused(key, paused).await?)
    }

    fn keys_of<'a>(&'a self, endpoint: &'a str) -> Result<Keys<'a>, Error> {
        names::check_endpoint(endpoint).map_err(Error::BadName)?;
        Ok(Keys { store: self.0.gateway.store("looking at keys")?, endpoint })
    }
}
