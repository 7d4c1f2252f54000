//! One pass over the dead letters that the command line selects.

use std::collections::BTreeSet;
use std::sync::Arc;

use busway_core::admin::{Action, Admin, DeadLetter, DeadLetters, Pass};
use parking_lot::Mutex;

use crate::command::args::Letters;
use crate::command::interrupt::Deferred;
use crate::command::output;
use crate::names;
use crate::problem::{Kind, Problem};

const MOST_TYPES_REMEMBERED: usize = 256;

pub(super) struct Walk<'a> {
    admin: &'a Admin,
    letters: &'a Letters,
    /// How many dead letters the endpoint has, selected or not.
    pub(super) total: Option<u64>,
    seen_types: Arc<Mutex<BTreeSet<String>>>,
}

impl<'a> Walk<'a> {
    pub(super) async fn new(admin: &'a Admin, letters: &'a Letters) -> Result<Self, Problem> {
        let mut total = None;
        if let Some(endpoint) = &letters.endpoint {
            names::find_endpoint(admin, endpoint).await?;
            total = Some(admin.depth(endpoint).await?.dead);
        }
        Ok(Self { admin, letters, total, seen_types: Arc::default() })
    }

    /// How many are selected, without reading them where the broker's count will do.
    pub(super) async fn count(&self) -> Result<usize, Problem> {
        if let Some(all) = self.to_read().filter(|_| !self.is_filtered()) {
            return Ok(all as usize);
        }
        let (count, end) = self.run(Action::List, |_, _| Ok(())).await;
        end.map(|()| count)
    }

    /// Gives how many it acted on, also if it ends early. `each` is told which page is the last.
    pub(super) async fn run(
        &self,
        action: Action,
        each: impl FnMut(&[DeadLetter], bool) -> Result<(), Problem>,
    ) -> (usize, Result<(), Problem>) {
        let interrupt = Deferred::new();
        let mut pass = match self.query().begin(action).await {
            Ok(pass) => pass,
            Err(error) => return (0, Err(error.into())),
        };
        let walked = self.turn_pages(&mut pass, action, &interrupt, each).await;
        let count = pass.selected();
        let closed = pass.close().await.map_err(Problem::from);
        (count, walked.and(closed))
    }

    async fn turn_pages(
        &self,
        pass: &mut Pass,
        action: Action,
        interrupt: &Deferred,
        mut each: impl FnMut(&[DeadLetter], bool) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let doing = match action {
            Action::List => "Reading",
            Action::Replay => "Replaying",
            Action::Purge => "Purging",
        };
        let bar = output::progress(doing, self.to_read());
        let mut unseen_ids = self.letters.ids();
        while !interrupt.has_arrived() {
            let Some(page) = pass.next_page().await? else {
                drop(bar);
                each(&[], true)?;
                let has_read_all = self.letters.limit != Some(pass.selected());
                return if has_read_all { self.check_for_slips(pass, unseen_ids) } else { Ok(()) };
            };
            page.iter().for_each(|letter| _ = unseen_ids.remove(letter.id()));
            bar.suspend(|| each(&page, false))?;
            bar.set_position(pass.read() as u64);
        }
        drop(bar);
        each(&[], true)?;
        Err(Kind::Interrupted.because("interrupted; the other dead letters are where they were"))
    }

    fn check_for_slips(&self, pass: &Pass, unseen_ids: BTreeSet<&str>) -> Result<(), Problem> {
        let seen = Vec::from_iter(std::mem::take(&mut *self.seen_types.lock()));
        if pass.selected() == 0
            && let Some(wanted) = self.letters.message_type.as_ref().filter(|it| !seen.contains(it))
            && let Some(nearest) = names::nearest(wanted, &seen)
        {
            let problem = format_args!("no dead letter is a `{wanted}`; did you mean `{nearest}`?");
            return Err(Kind::NotFound.because(problem));
        }
        match Vec::from_iter(unseen_ids).join(", ") {
            ids if ids.is_empty() => Ok(()),
            ids => Err(Kind::NotFound.because(format_args!("found no dead letter with id {ids}"))),
        }
    }

    pub(super) fn is_filtered(&self) -> bool {
        let Letters { message_type, reason, error, older_than, newer_than, .. } = self.letters;
        [message_type, reason, error].into_iter().any(Option::is_some)
            || older_than.or(*newer_than).is_some()
            || !self.letters.ids().is_empty()
    }

    fn to_read(&self) -> Option<u64> {
        let limit = self.letters.limit.filter(|_| !self.is_filtered()).unwrap_or(usize::MAX);
        self.total.map(|total| total.min(limit as u64))
    }

    fn query(&self) -> DeadLetters {
        let Letters {
            endpoint, message_type, reason, error, older_than, newer_than, limit, ..
        } = self.letters;
        let mut query = match endpoint {
            Some(endpoint) => self.admin.dead_letters(endpoint),
            None => self.admin.parked(),
        };
        if let Some(name) = message_type {
            let seen = Arc::clone(&self.seen_types);
            query = query.filter(move |letter| remember_type(&seen, letter)).message_type(name);
        }
        if let Some(word) = reason.clone() {
            query =
                query.filter(move |letter| letter.reason().as_str().eq_ignore_ascii_case(&word));
        }
        if let Some(text) = error {
            query = query.error_contains(text);
        }
        if let Some(age) = older_than {
            query = query.older_than(*age);
        }
        if let Some(age) = newer_than {
            query = query.newer_than(*age);
        }
        let ids = BTreeSet::from_iter(self.letters.ids().into_iter().map(str::to_owned));
        if !ids.is_empty() {
            query = query.filter(move |letter| ids.contains(letter.id()));
        }
        query.limit(limit.unwrap_or(usize::MAX))
    }
}

/// A filter that keeps every letter.
fn remember_type(seen: &Mutex<BTreeSet<String>>, letter: &DeadLetter) -> bool {
    let mut seen = seen.lock();
    if seen.len() < MOST_TYPES_REMEMBERED {
        seen.extend(letter.message_type().map(Into::into));
    }
    true
}
