//! The names of lines: the keys of their messages, and then a handler's label and a priority.

use super::rules::Limit;
use super::{Rule, Rules};
use crate::backend::fingerprint;
use crate::envelope::Envelope;

const BETWEEN_KEYS: char = '\u{1f}';
pub(super) const AFTER_KEYS: char = '\u{1e}';
const LONGEST_KEY: usize = 110;
const LONGEST_KEYS: usize = 230;

/// The line that a message joins as it comes from the broker, given the rules of its handlers.
///
/// That is its fairness key's if it has one, so that a tenant has one turn however many other keys
/// it uses. An event for several handlers also starts in a line apart, since their limits differ.
pub(crate) fn first_line<'a>(
    envelope: &Envelope,
    handlers: impl Iterator<Item = &'a Rules>,
) -> String {
    let handlers = Vec::from_iter(handlers.map(|it| (it, it.apply(envelope).unwrap_or_default())));
    let all = || handlers.iter().flat_map(|(_, limits)| limits);
    match (all().find(|limit| matches!(limit.rule, Rule::Fair)), &handlers[..]) {
        (Some(fair), _) => name([&*fair.key], "", envelope),
        (None, [(rules, limits)]) if !limits.is_empty() => of_limits(limits, rules, envelope),
        (None, _) => {
            name([&*fit_key(envelope.message_type().unwrap_or_default().to_owned())], "", envelope)
        }
    }
}

/// The line in which a message waits for its limits. All its messages have the same ones, so its
/// first holds up none that could run.
pub(super) fn of_limits(limits: &[Limit], rules: &Rules, envelope: &Envelope) -> String {
    name(limits.iter().map(|limit| &*limit.key), rules.label(), envelope)
}

/// The keys in a line's name. An ordered endpoint's line has its partition key as its name.
pub(super) fn keys_of(line: &str) -> impl Iterator<Item = &str> {
    line.split(AFTER_KEYS).next().unwrap_or_default().split(BETWEEN_KEYS)
}

/// A key as it stands in the names of lines and records. One that cannot stand there is shortened,
/// and ends in a hash.
pub(super) fn fit_key(key: String) -> String {
    let reserved = ['\0', BETWEEN_KEYS, AFTER_KEYS];
    match key.find(reserved) {
        Some(end) => shortened(&key, end.min(LONGEST_KEY)),
        None if key.len() > LONGEST_KEY => shortened(&key, LONGEST_KEY),
        None => key,
    }
}

fn name<'a>(keys: impl IntoIterator<Item = &'a str>, label: &str, envelope: &Envelope) -> String {
    let mut distinct = Vec::new();
    for key in keys {
        if !distinct.contains(&key) {
            distinct.push(key);
        }
    }
    let mut keys = distinct.join(BETWEEN_KEYS.encode_utf8(&mut [0; 4]));
    if keys.len() > LONGEST_KEYS {
        keys = shortened(&keys, LONGEST_KEYS);
    }
    format!("{keys}{AFTER_KEYS}{label} {}", envelope.priority())
}

fn shortened(text: &str, room: usize) -> String {
    let hash = format!("…{:016x}", fingerprint(&[text]).as_u128() as u64);
    [&text[..text.floor_char_boundary(room.saturating_sub(hash.len()))], &hash].concat()
}
