//! Keeping and ending deliveries.

use std::collections::HashMap;

use busway_core::envelope::{Envelope, Headers, header};
use busway_core::transport::{BrokerError, Due, Outcome, Receipt, Settlement, Successor};
use redis::{Cmd, Value};

use super::{RedisReceiver, Turn};
use crate::queue::entry::{self, EntryId, Fields};
use crate::queue::{Calls, DueArg, GROUP, MOST_ARGUMENTS, Names, Queue, script};
use crate::server::{Lane, is_missing, unexpected};

const RENEW: &str = script!("allow-oom", "leases.lua", "renew.lua");
const RELEASE: &str = script!("allow-oom", "leases.lua", "release.lua");
const LEAVE: &str = script!("allow-oom", "leases.lua", "leave.lua");
const TRIM: &str = script!("allow-oom", "../queue/info.lua", "trim.lua");
const REPLACE: &str =
    script!("allow-oom", "leases.lua", "../queue/append.lua", "../queue/hold.lua", "replace.lua");

/// Trimming is far cheaper than deleting by id, but stops at the oldest pending entry. Once this
/// many of ours are stuck behind a slow message, they are deleted by id.
const MOST_UNTRIMMED: usize = 4096;

impl RedisReceiver {
    pub(super) async fn renew_leases(
        &self,
        queue: &Queue,
        receipts: &[Receipt],
    ) -> Result<Vec<Receipt>, BrokerError> {
        let mut calls = Calls::new(RENEW);
        for receipt in receipts {
            calls.with_room(queue, 0).arg(self.fence(receipt));
        }
        let kept: Vec<Vec<bool>> = queue.server.query_all(Lane::Control, calls.finish()).await?;
        let receipts = receipts.iter().zip(kept.into_iter().flatten());
        Ok(receipts.filter(|(_, is_kept)| !is_kept).map(|(receipt, _)| receipt.clone()).collect())
    }

    pub(super) async fn carry_out(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let stored = self.fields_beyond_envelopes(batch).await?;
        let mut done = Vec::with_capacity(batch.len());
        let (mut releases, mut replacements) = (Calls::new(RELEASE), Calls::new(REPLACE));
        let mut names = Names::default();
        for Settlement { receipt, outcome, .. } in batch {
            match outcome {
                Outcome::Done => done.push(EntryId(receipt.entry)),
                Outcome::Release => {
                    releases.with_room(&self.queue, 0).arg(self.fence(receipt));
                }
                Outcome::Replace { original, successors } => {
                    let fields = stored.get(&EntryId(receipt.entry));
                    let call =
                        replacements.with_room(&self.queue, original.size() * successors.len());
                    call.arg(self.fence(receipt)).arg(successors.len());
                    for successor in successors {
                        add_successor(call, successor, original, fields, &mut names);
                    }
                }
            }
        }

        let mut commands = Vec::new();
        for done in done.chunks(MOST_ARGUMENTS) {
            let mut acknowledge = Cmd::with_capacity(done.len() + 3, 20 * done.len() + 64);
            acknowledge.arg("XACK").arg(&self.queue.stream).arg(GROUP).arg(done);
            commands.push(acknowledge);
        }
        commands.extend(releases.finish().into_iter().chain(replacements.finish()));
        commands.push(self.queue.eval(TRIM));

        match self.queue.server.query_all(Lane::Control, commands).await {
            Ok(replies) => self.sweep(done, replies).await,
            // The consumer group is gone with all its leases, so none of these receipts is ours.
            Err(error) if is_missing(&error) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn leave(&self) -> Result<(), BrokerError> {
        // The server may serve a read that was just dropped, until it sees the socket close. So
        // it takes a second look to know that nothing is left.
        let mut empty_looks = 0;
        while empty_looks < 2 {
            let leave = self.queue.eval(LEAVE).arg(&self.worker).take();
            match self.queue.server.query(Lane::Control, leave).await {
                Ok(0_u64) => empty_looks += 1,
                Err(error) if is_missing(&error) => break,
                other => drop(other?),
            }
        }
        Ok(())
    }

    /// Reads again those entries that are to be copied, and hold more than their envelopes.
    async fn fields_beyond_envelopes(
        &self,
        batch: &[Settlement],
    ) -> Result<HashMap<EntryId, Fields>, BrokerError> {
        let copied = batch.iter().filter(|it| matches!(it.outcome, Outcome::Replace { .. }));
        let partial = copied.filter(|it| !Turn::from(&it.receipt).is_whole);
        let ids: Vec<_> = partial.map(|it| EntryId(it.receipt.entry)).collect();
        let stored = self.queue.stored_fields(&self.queue.stream, &ids).await?;
        Ok(ids.into_iter().zip(stored).filter_map(|(id, fields)| Some((id, fields?))).collect())
    }

    /// Notes the finished entries that trimming left, and deletes them if they are many.
    ///
    /// The last reply is where trimming stopped. Each list before it is of replaced entries.
    async fn sweep(&self, done: Vec<EntryId>, mut replies: Vec<Value>) -> Result<(), BrokerError> {
        let floor = replies.pop().as_ref().and_then(EntryId::of).ok_or_else(unexpected)?;
        let replaced = replies.iter().filter_map(Value::as_sequence).flatten();
        let stuck: Vec<_> = {
            let mut untrimmed = self.untrimmed.lock();
            untrimmed.extend(done.into_iter().chain(replaced.filter_map(EntryId::of)));
            untrimmed.retain(|&id| id >= floor);
            if untrimmed.len() < MOST_UNTRIMMED {
                return Ok(());
            }
            // The newest stays: a group loses count of its lag if the entry it read last is deleted.
            untrimmed.sort_unstable();
            let newest = untrimmed.len() - 1;
            untrimmed.drain(..newest).collect()
        };
        self.queue.delete(&self.queue.stream, &stuck).await
    }
}

fn add_successor(
    call: &mut Cmd,
    successor: &Successor,
    original: &Envelope,
    stored: Option<&Fields>,
    names: &mut Names,
) {
    let stamp = match successor {
        Successor::Dead { stamp } => {
            call.arg("dead").arg("");
            stamp
        }
        Successor::Retry { after, stamp } => {
            call.arg(DueArg(Due::After(*after))).arg(&names.next()[..]);
            stamp
        }
    };
    call.arg(match stored {
        None => stamped(entry::fields_of(original), stamp),
        Some(fields) => {
            // The id may be the entry's own, which the copy would not have.
            let mut with_id = Headers::from_iter(original.id().map(|id| (header::ID, id)));
            with_id.merge(stamp);
            stamped(fields.iter(), &with_id)
        }
    });
}

fn stamped<'a>(fields: impl Iterator<Item = entry::Field<'a>>, stamp: &'a Headers) -> Vec<u8> {
    let is_stamped = |name: &[u8]| entry::header_fields(stamp).any(|(other, _)| other == name);
    entry::pack(entry::header_fields(stamp).chain(fields.filter(|(name, _)| !is_stamped(name))))
}
