use std::time::SystemTime;

use super::Record;

/// Asks for a page of the named records of one kind.
///
/// Pages come in an order of the store's choosing. A record that is there from the first page to
/// the last is in at least one of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scan<'a> {
    /// Their kind.
    pub kind: &'static str,
    /// Their scope. Only a scan for the [`stalest`](Self::stalest) may leave it out.
    pub scope: Option<&'a str>,
    /// The previous page's [`next`](Page::next), or none for the first page.
    pub after: Option<String>,
    /// About how many records to give.
    pub max: usize,
    /// Asks for a single page, of at most `max` records: those with a value that have gone longest
    /// without a write, in that order. Only a store with transactions is asked for this.
    pub stalest: bool,
}

impl<'a> Scan<'a> {
    /// The first page of one kind of record in one scope.
    pub fn of(kind: &'static str, scope: &'a str, max: usize) -> Self {
        Self { kind, scope: Some(scope), after: None, max, stalest: false }
    }

    /// The [stalest](Self::stalest) records of a kind, in one scope or in all.
    pub fn stalest(kind: &'static str, scope: Option<&'a str>, max: usize) -> Self {
        Self { kind, scope, after: None, max, stalest: true }
    }
}

/// The answer to a [`Scan`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// The records. A page may be empty and still have a next.
    pub records: Vec<Scanned>,
    /// Where the next page starts, unless this is the last.
    pub next: Option<String>,
}

impl Page {
    /// A page of these records.
    pub fn new(records: Vec<Scanned>, next: Option<String>) -> Self {
        Self { records, next }
    }
}

/// One record of a [`Page`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scanned {
    /// Its scope.
    pub scope: String,
    /// Its name.
    pub name: String,
    /// What it holds.
    pub record: Record,
    /// When it was last written. A store with transactions must say.
    pub written: Option<SystemTime>,
}

impl Scanned {
    /// A record, where it is kept, and when it was last written if that is known.
    pub fn new(scope: String, name: String, record: Record, written: Option<SystemTime>) -> Self {
        Self { scope, name, record, written }
    }
}
