//! The index of a volume: a short hash of each id and key in it, as text.
//!
//! A hash has 24 bits, so a search reads about one volume in ten thousand for nothing.

use std::hash::Hasher;

use fnv::FnvHasher;

/// Four printable characters, of six bits each.
pub(super) type Mark = [u8; 4];

/// Stored indexes are made this way, so the formula must never change.
pub(super) fn mark(term: &str) -> Mark {
    let mut hasher = FnvHasher::default();
    hasher.write(term.as_bytes());
    let hash = hasher.finish();
    let folded = hash ^ (hash >> 24) ^ (hash >> 48);
    [0, 6, 12, 18].map(|shift| b'0' + (folded >> shift & 63) as u8)
}

pub(super) fn has_any(index: &str, wanted: &[Mark]) -> bool {
    let marks = index.as_bytes().as_chunks().0;
    match wanted {
        [one] => marks.contains(one),
        sorted => marks.iter().any(|mark| sorted.binary_search(mark).is_ok()),
    }
}
