//! Fan-in: a callback that is sent once all of a `send_all`'s commands have ended.
//!
//! The callback waits in a record. Each child has its place in a header, and sets that bit in the
//! store before it is acknowledged (`tally`), so one that is delivered twice counts once.

mod tally;

use std::any::Any;
use std::fmt;
use std::ops::DerefMut;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::BoxFuture;

use crate::attempt::Context;
use crate::envelope::{Envelope, header};
use crate::error::Error;
use crate::gateway::Parcel;
use crate::send::{Cause, Commands, Many, One, Sendable, Sender, Sending, names, refuse};

pub(crate) use tally::Tally;

const MOST_CHILDREN: usize = 1_000_000;
/// How long after the last of its children falls due a fan-in still waits for them.
const PATIENCE: Duration = Duration::from_hours(30 * 24);

/// What became of the commands that a [callback](Sending::then) waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Children {
    /// How many there were.
    pub total: usize,
    /// How many of them were dead-lettered.
    pub failed: usize,
}

impl Context {
    /// What became of the commands that this message waited for, if it is a
    /// [callback](Sending::then).
    pub fn children(&self) -> Option<Children> {
        let (total, failed) = self.headers().get(header::CHILDREN)?.split_once(' ')?;
        Some(Children { total: total.parse().ok()?, failed: failed.parse().ok()? })
    }
}

/// Commands with a [callback](Sending::then). Nothing leaves until it is awaited.
#[must_use = "nothing is sent until this is awaited"]
pub struct FanIn<'a> {
    sender: &'a Sender,
    cause: Option<Cause<'a>>,
    /// What keeps the callback, and the children.
    parcels: Result<(Parcel, Vec<Parcel>), Error>,
}

impl<'a> Sending<'a, Commands, Many> {
    /// Sends `callback` once, when each of these commands has been handled, skipped or
    /// dead-lettered. Its handler finds how many failed in [`Context::children`].
    ///
    /// It needs a store, comes after other options, and takes up to a million commands. The callback
    /// may be a send with options of its own.
    ///
    /// ```
    /// # use busway::prelude::*;
    /// # #[derive(Serialize, Deserialize, Command)]
    /// # struct Render { page: u32 }
    /// # #[derive(Serialize, Deserialize, Command)]
    /// # struct Bind;
    /// # async fn print(bus: Bus) -> Result<(), BoxError> {
    /// bus.send_all((1..=300).map(|page| Render { page })).then(Bind).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn then(self, callback: impl Sendable<Commands>) -> FanIn<'a> {
        let Self { sender, cause, drafts, options, .. } = self;
        let parcels = drafts.and_then(|drafts| {
            let (store, One(mut callback)) =
                (sender.gateway.store("`.then(..)`")?, callback.into_one()?);
            let (name, own) = (callback.name.clone(), callback.options.take().unwrap_or_default());
            let (total, refuse) = (drafts.0.len(), refuse(&name, cause.as_ref()));
            if total > MOST_CHILDREN {
                return Err(refuse(format!(
                    "it would wait for {total} commands, and the limit is a million"
                )));
            }
            let each = drafts.0.iter().filter_map(|draft| draft.options.as_deref());
            let (now, all) = (sender.gateway.clock.now(), each.chain([&options, &own]));
            if all.clone().any(|options| options.schedule_key.is_some()) {
                let problem = "no part of a fan-in can be cancelled: remove `.schedule_key(..)`";
                return Err(refuse(problem.to_owned()));
            }
            let life = all.map(|options| options.due.delay(now)).max().unwrap_or_default();
            let mut children = drafts.address(sender, &options, cause.as_ref())?;
            let callback = sender.address(callback, &own, cause.as_ref(), now)?;

            let id = callback.envelope.id().unwrap_or_default().to_owned();
            names::check_key("id", &format!("{id} {MOST_CHILDREN}")).map_err(refuse)?;
            let until =
                (now + life + PATIENCE).duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
            let mut place = Place { id: &id, index: 0, total, until };
            for child in children.iter_mut().filter_map(Parcel::envelope_mut) {
                child.headers.set(header::FAN_IN, place);
                // Otherwise each child of a send from outside a handler begins a conversation.
                if child.headers.get(header::CORRELATION_ID).is_none() {
                    child.headers.push(header::CORRELATION_ID, &id);
                }
                place.index += 1;
            }
            Ok((tally::keep(store, callback, total, (now, life + PATIENCE)), children))
        });
        FanIn { sender, cause, parcels }
    }
}

impl FanIn<'_> {
    /// Sends inside the application's own transaction. See [`Sending::in_tx`].
    pub async fn in_tx(
        self,
        tx: &mut impl DerefMut<Target = impl Any + Send>,
    ) -> Result<(), Error> {
        let (callback, mut parcels) = self.parcels?;
        parcels.push(callback);
        self.sender.gateway.dispatch_in(&mut **tx, parcels).await.map(drop)
    }
}

impl<'a> IntoFuture for FanIn<'a> {
    type Output = Result<(), Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let (callback, children) = self.parcels?;
            if let Some(cause) = self.cause {
                return cause.pending.hold([callback].into_iter().chain(children));
            }
            self.sender.gateway.dispatch(callback).await.map_err(Error::of_send)?;
            self.sender.send_all(children).await
        })
    }
}

brief_debug!(FanIn<'a>);

/// A child's place in its fan-in, as its header has it.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The id of the callback.
    id: &'a str,
    index: usize,
    total: usize,
    /// In seconds since 1970.
    until: u64,
}

impl<'a> Place<'a> {
    fn of(child: &'a Envelope) -> Option<Self> {
        let mut parts = child.headers.get(header::FAN_IN)?.rsplitn(4, ' ');
        let (until, total) =
            (parts.next()?.parse::<u32>().ok()?.into(), parts.next()?.parse().ok()?);
        let (index, id) = (parts.next()?.parse().ok()?, parts.next()?);
        let is_sound = index < total
            && total <= MOST_CHILDREN
            && names::check_key("id", &format!("{id} {MOST_CHILDREN}")).is_ok();
        is_sound.then_some(Self { id, index, total, until })
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {}", self.id, self.index, self.total, self.until)
    }
}
