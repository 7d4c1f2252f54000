use std::sync::Arc;

use super::DeadLetter;
use super::query::Selection;
use crate::backend::deadline::{self, within};
use crate::error::Error;
use crate::jobs;
use crate::send::Sender;
use crate::transport::{DeadLetterCursor, Remedy};

/// The first page is small, and later ones are sized to hold about this many bytes.
const PAGE_BYTES: usize = 8 << 20;
const FIRST_PAGE: usize = 32;
const LARGEST_PAGE: usize = 1000;

/// What a [`Pass`] does with the dead letters that it selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Leaves them where they are.
    List,
    /// Moves them back to their queue.
    Replay,
    /// Deletes them.
    Purge,
}

/// A walk through dead letters that holds one page at a time, and can end after any of them.
///
/// ```
/// # use busway::prelude::*;
/// # use busway_core::admin::Action;
/// # async fn replay(bus: Bus) -> Result<(), BoxError> {
/// let mut pass = bus.admin().dead_letters("billing").begin(Action::Replay).await?;
/// while pass.next_page().await?.is_some() {
///     println!("{} replayed so far", pass.selected());
/// }
/// pass.close().await?;
/// # Ok(())
/// # }
/// ```
#[must_use = "a pass does nothing until its pages are asked for"]
pub struct Pass {
    sender: Arc<Sender>,
    cursor: Box<dyn DeadLetterCursor>,
    selection: Selection,
    action: Action,
    page_size: usize,
    read: usize,
    selected: usize,
}

impl Pass {
    pub(super) fn new(
        sender: Arc<Sender>,
        cursor: Box<dyn DeadLetterCursor>,
        selection: Selection,
        action: Action,
    ) -> Self {
        Self { sender, cursor, selection, action, page_size: FIRST_PAGE, read: 0, selected: 0 }
    }

    /// Reads a page, acts on the selected letters in it, and returns them. The result may be empty.
    /// `None` means that the pass is over.
    pub async fn next_page(&mut self) -> Result<Option<Vec<DeadLetter>>, Error> {
        let Selection { filters, limit, among_first } = &self.selection;
        let (to_select, to_read) = (limit - self.selected, among_first - self.read);
        if to_select == 0 || to_read == 0 {
            return Ok(None);
        }
        let wanted = if filters.is_empty() { to_select.min(to_read) } else { to_read };
        let page = within(deadline::CALL, self.cursor.next(self.page_size.min(wanted))).await?;
        let Some(largest) = page.iter().map(|letter| letter.envelope.size()).max() else {
            return Ok(None);
        };
        self.page_size = (PAGE_BYTES / largest.max(1)).clamp(1, LARGEST_PAGE);
        self.read += page.len();

        let (receipts, letters): (Vec<_>, Vec<_>) = (page.into_iter())
            .map(|delivery| (delivery.receipt, DeadLetter(delivery.envelope)))
            .filter(|(_, letter)| filters.iter().all(|keep| keep(letter)))
            .take(to_select)
            .unzip();
        if self.action != Action::List && !receipts.is_empty() {
            let remedy =
                if self.action == Action::Replay { Remedy::Replay } else { Remedy::Remove };
            if remedy == Remedy::Replay {
                let envelopes = Vec::from_iter(letters.iter().map(DeadLetter::envelope));
                jobs::note_replayed(&self.sender.gateway, &envelopes).await?;
            }
            within(deadline::CALL, self.cursor.settle(&receipts, remedy)).await?;
        }
        self.selected += letters.len();
        Ok(Some(letters))
    }

    /// How many letters it has read.
    pub fn read(&self) -> usize {
        self.read
    }

    /// How many letters it has selected, and acted on.
    pub fn selected(&self) -> usize {
        self.selected
    }

    /// Ends the pass. On RabbitMQ, this gives back the letters that it has held since it read them.
    pub async fn close(mut self) -> Result<(), Error> {
        Ok(within(deadline::SETUP, self.cursor.close()).await?)
    }
}

brief_debug!(Pass, |it| action = it.action);
