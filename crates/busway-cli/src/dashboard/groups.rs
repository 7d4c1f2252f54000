//! Sorts a bounded sample of dead letters by what went wrong.

use std::cmp::Reverse;

use busway_core::admin::DeadLetter;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::passes::Reader;
use crate::view::{Body, Letter, indent};

const SAMPLE_BYTES: usize = 32 << 20;
const SHOWN_OF_A_GROUP: usize = 20;
const SHOWN_TEXT_BYTES: usize = 16 << 10;
const BEFORE_A_CODE: [&str; 5] = ["code", "error", "http", "sqlstate", "status"];

#[derive(Default, Serialize)]
pub(super) struct Sample {
    /// `None` if there are more than were read, and the store does not count them.
    total: Option<u64>,
    read: usize,
    seen_at: Timestamp,
    groups: Vec<Group>,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Serialize)]
struct Group {
    cause: Cause,
    count: usize,
    letters: Vec<Letter>,
}

/// What the letters of a group have in common.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Cause {
    #[serde(rename = "type")]
    message_type: Option<String>,
    handler: Option<String>,
    reason: String,
    pattern: String,
}

impl Cause {
    pub(super) fn of(letter: &DeadLetter) -> Self {
        Self {
            message_type: letter.message_type().map(Into::into),
            handler: letter.handler().map(Into::into),
            reason: letter.reason().as_str().into(),
            pattern: pattern(letter.error()),
        }
    }
}

/// An error with `#` for each word that holds a digit, as ids, amounts and addresses do. Codes
/// stay, since "HTTP 503" calls for a replay where "HTTP 402" does not.
fn pattern(error: &str) -> String {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let (mut pattern, mut is_code) = (String::new(), false);
    for piece in error.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let varies = !is_code && word.contains(|c: char| c.is_ascii_digit());
        pattern.push_str(if varies { "#" } else { word });
        pattern.push_str(&piece[word.len()..]);
        if !word.is_empty() {
            is_code = BEFORE_A_CODE.iter().any(|label| word.eq_ignore_ascii_case(label));
        }
    }
    pattern
}

impl Sample {
    pub(super) const LETTERS: usize = 1000;

    pub(super) fn finish(&mut self, total: Option<u64>) {
        let read = self.read as u64;
        self.seen_at = Timestamp::now();
        self.total = if self.wants_more() { Some(read) } else { total.map(|all| all.max(read)) };
        self.groups.sort_by_key(|group| Reverse(group.count));
    }

    fn add(&mut self, letter: &DeadLetter) {
        self.read += 1;
        self.bytes += letter.envelope().size();
        let cause = Cause::of(letter);
        let index =
            self.groups.iter().position(|group| group.cause == cause).unwrap_or_else(|| {
                self.groups.push(Group { cause, count: 0, letters: Vec::new() });
                self.groups.len() - 1
            });
        let group = &mut self.groups[index];
        group.count += 1;
        if group.letters.len() < SHOWN_OF_A_GROUP {
            let mut shown = Letter::from(letter);
            abridge_body(&mut shown.message.body);
            group.letters.push(shown);
        }
    }
}

impl Reader for Sample {
    fn take(&mut self, page: &[DeadLetter]) {
        page.iter().for_each(|letter| self.add(letter));
    }

    fn wants_more(&self) -> bool {
        self.read < Self::LETTERS && self.bytes < SAMPLE_BYTES
    }
}

pub(super) fn abridge_body(body: &mut Body) {
    let (Body::Text(text) | Body::Bytes(text)) = body;
    abridge(text);
}

/// Makes text fit to read: indented if it is short JSON, and cut if it is long.
pub(super) fn abridge(text: &mut String) {
    let (shown, rest) = text.split_at(text.floor_char_boundary(SHOWN_TEXT_BYTES));
    *text = match rest.len() {
        0 => indent(shown),
        more => format!("{shown}\n… and {more} more bytes"),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_numbers_do_not_split_a_group() {
        let error = "order 7 (0192f3a1-7b2c-7def) for zoë: no answer from 10.0.0.4:443 in 30s";
        assert_eq!(pattern(error), "order # (#) for zoë: no answer from #.#.#.#:# in #");
        assert_eq!(pattern("order 7: status: 503"), "order #: status: 503");
    }
}
