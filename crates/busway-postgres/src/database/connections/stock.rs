//! When to reuse, open and close a connection.

use std::time::Duration;

use busway_core::transport::BrokerError;
use tokio::time::Instant;

use super::session::Session;
use crate::database::lane::Profile;

/// How many connections are opened without delay, and kept while there is little to do.
pub(in crate::database) const KEPT: usize = 2;
/// The limit never falls below this many connections, however crowded the server is.
const FEWEST: usize = 3;
/// After this long unused a connection is checked, so that a send is not lost to a stale one.
pub(super) const CHECK_AFTER: Duration = Duration::from_secs(1);
/// After this long unused even the last one is closed.
const CLOSE_AFTER: Duration = Duration::from_secs(60);
/// More are opened once callers have been waiting for this long, which idle polls never cause.
const GROW_AFTER: Duration = Duration::from_millis(200);
/// A spell of waiting is over once no caller has had to wait for this long.
pub(super) const LACK_ENDS_AFTER: Duration = Duration::from_millis(100);
/// After a refusal, none is opened for this long.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// After a refusal, they are opened one at a time for this long.
const WARY_FOR: Duration = Duration::from_secs(10);
/// How many connections are kept for each one that is busy on average.
const KEPT_PER_BUSY: f64 = 4.0;

/// What a connection that is not idle is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Opening,
    Statement,
    Transaction,
}

pub(super) enum Choice {
    /// Reuse this idle connection, which was last used at that time.
    Reuse(Session, Instant),
    Open,
    Wait,
    /// Wait, because this error prevents opening another connection.
    Short(BrokerError),
}

#[derive(Default)]
pub(super) struct Stock {
    /// The idle connections with the time of their last use, most recent last.
    pub(super) idle: Vec<(Session, Instant)>,
    /// A count for each [`Use`].
    pub(super) in_use: [usize; 3],
    /// The time that connections have spent in use since the last trim.
    pub(super) busy_for: Duration,
    /// How many have lately been busy on average.
    load: f64,
    /// When the current spell of waiting for connections began, and when a caller last waited.
    lack: Option<(Instant, Instant)>,
    /// The most that the server has room for, and why.
    ceiling: Option<(usize, BrokerError)>,
    /// When a new connection was last refused, and why.
    refusal: Option<(Instant, BrokerError)>,
}

impl Stock {
    pub(super) fn choose(&mut self, profile: Profile, now: Instant) -> Choice {
        let is_handler = profile == Profile::Handlers;
        // A transaction may last long, so it leaves one connection to renew its lease on.
        let may_take = !is_handler || self.for_statements() > 1;
        let fitting = self.idle.iter().rposition(|(session, _)| session.profile == profile);
        if let (true, Some(place)) = (may_take, fitting) {
            return self.take(place);
        }

        let not_in_handlers = self.for_statements() + self.in_use[Use::Opening as usize];
        let shortage = self.shortage(now).filter(|_| is_handler || not_in_handlers > 0);
        let may_open =
            shortage.is_none() && (is_handler || not_in_handlers < KEPT || self.lack_lasts(now));
        // A connection that needs a check anyway can change its profile in the same round trip.
        let other = self.idle.iter().rposition(|(_, used)| !may_open || now - *used >= CHECK_AFTER);
        match (other, shortage) {
            (Some(place), _) if may_take => self.take(place),
            (_, Some(cause)) => Choice::Short(cause),
            _ if may_open => Choice::Open,
            _ => Choice::Wait,
        }
    }

    /// Keeps a connection that is no longer in use, unless the server needs it back.
    pub(super) fn put(&mut self, session: Session, now: Instant) {
        let needed = if session.profile == Profile::Handlers { 1 } else { KEPT };
        if self.total() < self.most() || self.for_statements() < needed {
            self.idle.push((session, now));
        }
    }

    pub(super) fn note_refusal(&mut self, cause: &BrokerError, is_full: bool, now: Instant) {
        self.refusal = Some((now, cause.clone()));
        if is_full {
            self.note_room(-1, cause.clone());
        }
    }

    /// Takes a share of the `room` that the server has left. If that is negative it gives some
    /// connections back, so that workers which came later get theirs.
    pub(super) fn note_room(&mut self, room: i64, cause: BrokerError) {
        let most = match usize::try_from(room) {
            Ok(room) => self.total().saturating_add(room.div_ceil(4)),
            Err(_) => self.total() * 3 / 4,
        };
        self.ceiling = Some((most.max(FEWEST), cause));
    }

    /// Closes the connections that the work of the last `period` did not need, and gives the load.
    pub(super) fn trim(&mut self, period: Duration, now: Instant) -> f64 {
        let load = std::mem::take(&mut self.busy_for).div_duration_f64(period);
        self.load = load.max(self.load / 2.0);
        let room = self.most().saturating_sub(self.in_use[Use::Transaction as usize]).max(KEPT);
        let needed = (KEPT + (self.load * KEPT_PER_BUSY) as usize).min(room);
        let surplus = self.for_statements().saturating_sub(needed).min(self.idle.len());
        self.idle.drain(..surplus);
        self.idle.retain(|(_, used)| now - *used < CLOSE_AFTER);
        load
    }

    pub(super) fn total(&self) -> usize {
        self.idle.len() + self.in_use.iter().sum::<usize>()
    }

    /// How many are open and not held by a handler.
    pub(super) fn for_statements(&self) -> usize {
        self.idle.len() + self.in_use[Use::Statement as usize]
    }

    fn most(&self) -> usize {
        self.ceiling.as_ref().map_or(usize::MAX, |(most, _)| *most)
    }

    /// Why no connection may be opened now.
    fn shortage(&self, now: Instant) -> Option<BrokerError> {
        // Two that ask for the server's last connection at once can both be refused.
        let pause = if self.in_use[Use::Opening as usize] > 0 { WARY_FOR } else { RETRY_AFTER };
        match (&self.refusal, &self.ceiling) {
            (Some((at, cause)), _) if now - *at < pause => Some(cause.clone()),
            (_, Some((most, cause))) if self.total() >= *most => Some(cause.clone()),
            _ => None,
        }
    }

    fn lack_lasts(&mut self, now: Instant) -> bool {
        let ongoing = self.lack.filter(|(_, felt)| now - *felt < LACK_ENDS_AFTER);
        let began = ongoing.map_or(now, |(began, _)| began);
        self.lack = Some((began, now));
        now - began >= GROW_AFTER
    }

    fn take(&mut self, place: usize) -> Choice {
        let (session, used) = self.idle.remove(place);
        Choice::Reuse(session, used)
    }
}

impl Use {
    pub(super) fn of(profile: Profile) -> Self {
        if profile == Profile::Handlers { Self::Transaction } else { Self::Statement }
    }
}
