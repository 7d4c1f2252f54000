//! Debouncing. A burst of sends with one key becomes one message, the last.
//!
//! Each send replaces the one that waits under its key in the store's waiting list. The first sets
//! the latest time for the burst in a header, and each later one takes it over.

use std::any::Any;
use std::fmt::Display;
use std::ops::DerefMut;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::backend::deadline::{self, within};
use crate::backend::fingerprint;
use crate::envelope::{MAX_DELAY, header};
use crate::error::Error;
use crate::gateway::{Parcel, add_to_waiting};
use crate::send::{Cause, One, Sender, Sending, names, refuse};
use crate::store::{Due, Peek};

/// A [debounced](Sending::debounce) send or publish. Nothing leaves until it is awaited.
#[must_use = "nothing is sent until this is awaited"]
pub struct Debouncing<'a, Kind> {
    sending: Sending<'a, Kind>,
    key: String,
    quiet: Duration,
    at_most: Duration,
}

impl<'a, Kind> Sending<'a, Kind> {
    /// Delivers the message once `quiet` has passed with no other of its type and key. A later one
    /// replaces it, and the last is delivered no later than `at_most` after the first was sent.
    ///
    /// It needs a store. It comes after other options, and takes the place of a delay.
    ///
    /// ```
    /// # use busway::prelude::*;
    /// # use std::time::Duration;
    /// # #[derive(Serialize, Deserialize, Command)]
    /// # struct Reindex(u64);
    /// # async fn edited(bus: Bus, document: u64) -> Result<(), BoxError> {
    /// let (quiet, at_most) = (Duration::from_secs(5), Duration::from_mins(1));
    /// bus.send(Reindex(document)).debounce(document, quiet, at_most).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn debounce(
        self,
        key: impl Display,
        quiet: Duration,
        at_most: Duration,
    ) -> Debouncing<'a, Kind> {
        Debouncing { sending: self, key: key.to_string(), quiet, at_most }
    }
}

impl<'a, Kind> Debouncing<'a, Kind> {
    /// Sends inside the application's own transaction. See [`Sending::in_tx`].
    pub async fn in_tx(
        self,
        tx: &mut impl DerefMut<Target = impl Any + Send>,
    ) -> Result<(), Error> {
        let (sender, _, parcel) = self.address().await?;
        sender.gateway.dispatch_in(&mut **tx, vec![parcel]).await.map(drop)
    }

    async fn address(self) -> Result<(&'a Sender, Option<Cause<'a>>, Parcel), Error> {
        let Self { sending: Sending { sender, cause, drafts, options, .. }, key, quiet, at_most } =
            self;
        let (One(draft), now) = (drafts?, sender.gateway.clock.now());
        let store = sender.gateway.store("`.debounce(..)`")?;
        let in_range = !quiet.is_zero() && (quiet..=MAX_DELAY).contains(&at_most);
        let problem =
            "to debounce, `quiet` must be from 1 ns to `at_most`, and that at most ten years";
        (names::check_key("key to debounce by", &key))
            .and(if in_range { Ok(()) } else { Err(problem.to_owned()) })
            .map_err(refuse(&draft.name, cause.as_ref()))?;
        let mut outgoing = sender.address(draft, &options, cause.as_ref(), now)?;

        let message_type = outgoing.envelope.message_type().unwrap_or_default();
        let endpoint = outgoing.destination.queue().unwrap_or_default();
        let mut key = format!("debounce/{endpoint}/{message_type}/{key}");
        if names::check_key("key", &key).is_err() {
            key = format!("debounce/{}", fingerprint(&[&key]));
        }
        let list = store.waiting_list();
        let waiting = within(deadline::CALL, store.backend().peek(&list, Peek::key(&key))).await;
        let earlier = waiting.map_err(Error::NotSent)?.pop();
        let latest = earlier.and_then(|it| it.envelope.time(header::DEBOUNCED_UNTIL));
        let latest = latest.unwrap_or(now + at_most).min(now + at_most);

        outgoing.due = if now + quiet < latest { Due::After(quiet) } else { Due::At(latest) };
        let headers = &mut outgoing.envelope.headers;
        headers.push_time(header::DEBOUNCED_UNTIL, latest);
        if let Some(life) = options.expires_in {
            headers.remove(header::EXPIRY_TIME);
            headers.push_time(header::EXPIRY_TIME, latest.min(now + quiet) + life.min(MAX_DELAY));
        }
        Ok((sender, cause, Parcel::Waiting(add_to_waiting(Some(key), outgoing))))
    }
}

impl<'a, Kind: Send + 'a> IntoFuture for Debouncing<'a, Kind> {
    type Output = Result<(), Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            match self.address().await? {
                (_, Some(cause), parcel) => cause.pending.hold([parcel]),
                (sender, None, parcel) => {
                    sender.gateway.dispatch(parcel).await.map_err(Error::of_send)
                }
            }
        })
    }
}

brief_debug!(Debouncing<'a, Kind>, |it| key = it.key);
