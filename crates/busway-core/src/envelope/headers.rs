use std::cell::RefCell;
use std::fmt::{self, Display, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use smallvec::SmallVec;
use uuid::Uuid;

/// A message's headers: text values under case-sensitive names.
///
/// ```
/// # use busway_core::envelope::Headers;
/// let mut headers = Headers::from_iter([("tenant", "acme")]);
/// headers.set("tenant", "globex");
/// assert_eq!(headers.get("tenant"), Some("globex"));
/// ```
#[derive(Default)]
pub struct Headers {
    /// Every name and value end to end, so that a message's headers cost one allocation.
    text: String,
    /// Where each name and its value end in `text`.
    ends: SmallVec<(u32, u32), 4>,
    /// The [`bit`] of each name. Most lookups are for a header that is absent, and end here.
    names: u64,
}

impl Headers {
    /// No headers.
    pub fn new() -> Self {
        Self::default()
    }

    /// No headers yet, and room for names and values that add up to `bytes`.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { text: String::with_capacity(bytes), ..Self::default() }
    }

    /// The value under `name`.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&str> {
        if self.names & bit(name) == 0 { None } else { self.search(name) }
    }

    fn search(&self, name: &str) -> Option<&str> {
        self.spans().find_map(|(start, middle, end)| {
            (self.text.as_bytes()[start..middle] == *name.as_bytes())
                .then(|| &self.text[middle..end])
        })
    }

    /// Adds a header without looking for an earlier one of that name, which would hide it.
    pub fn push(&mut self, name: &str, value: &str) {
        self.push_with(name, |text| text.push_str(value));
    }

    /// Adds a header, in place of any other of that name.
    pub fn set(&mut self, name: &str, value: impl Display) {
        self.remove(name);
        self.push_with(name, |text| {
            // Writing to a `String` cannot fail.
            let _ = write!(text, "{value}");
        });
    }

    /// Adds a time, in RFC 3339 to the millisecond, as [`push`](Self::push) does.
    pub(crate) fn push_time(&mut self, name: &str, time: SystemTime) {
        const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
        thread_local! {
            /// A busy sender writes the same millisecond hundreds of times.
            static LATEST: RefCell<(Option<u128>, String)> = RefCell::default();
        }
        let millis = Some(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis());
        LATEST.with_borrow_mut(|(latest, text)| {
            if std::mem::replace(latest, millis) != millis {
                *text = PRINTER
                    .timestamp_to_string(&Timestamp::try_from(time).unwrap_or(Timestamp::MAX));
            }
            self.push(name, text);
        });
    }

    /// Adds an id, as [`push`](Self::push) does.
    pub(crate) fn push_id(&mut self, name: &str, id: Uuid) {
        self.push(name, id.hyphenated().encode_lower(&mut Uuid::encode_buffer()));
    }

    /// Sets each header of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.text.reserve(other.size());
        for (name, value) in other.iter() {
            if self.get(name) != Some(value) {
                self.remove(name);
                self.push(name, value);
            }
        }
    }

    /// Removes the header of that name, if there is one.
    pub fn remove(&mut self, name: &str) {
        if self.get(name).is_some() {
            let all = std::mem::replace(self, Self::with_capacity(self.size()));
            all.iter().filter(|(other, _)| *other != name).for_each(|(n, v)| self.push(n, v));
        }
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.spans()
            .map(|(start, middle, end)| (&self.text[start..middle], &self.text[middle..end]))
    }

    /// How many headers there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The bytes in all names and values.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    fn push_with(&mut self, name: &str, write_value: impl FnOnce(&mut String)) {
        self.names |= bit(name);
        self.text.push_str(name);
        let middle = self.text.len() as u32;
        write_value(&mut self.text);
        self.ends.push((middle, self.text.len() as u32));
    }

    fn spans(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        self.ends.iter().scan(0, |start, &(middle, end)| {
            Some((std::mem::replace(start, end as usize), middle as usize, end as usize))
        })
    }
}

#[inline]
fn bit(name: &str) -> u64 {
    let last = name.as_bytes().last().copied().unwrap_or(0);
    1 << ((name.len() + usize::from(last) * 5) % 64)
}

/// `SmallVec`'s own `clone` goes item by item.
impl Clone for Headers {
    fn clone(&self) -> Self {
        Self { text: self.text.clone(), ends: self.ends[..].into(), names: self.names }
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut headers = Self::new();
        for (name, value) in pairs {
            headers.push(name.as_ref(), value.as_ref());
        }
        headers
    }
}

/// Brokers reorder headers, so order plays no part.
impl PartialEq for Headers {
    fn eq(&self, other: &Self) -> bool {
        self.iter().chain(other.iter()).all(|(name, _)| self.get(name) == other.get(name))
    }
}

impl Eq for Headers {}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
