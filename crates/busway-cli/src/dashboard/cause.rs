//! What the letters of a group have in common, and so what an action on the group may touch.

use busway_core::admin::DeadLetter;
use serde::{Deserialize, Serialize};

const BEFORE_A_CODE: [&str; 5] = ["code", "error", "http", "sqlstate", "status"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Cause {
    #[serde(rename = "type")]
    message_type: Option<String>,
    handler: Option<String>,
    reason: String,
    /// The error's text around its gaps. A gap stands for an email address, or a word with a digit.
    parts: Vec<String>,
}

impl Cause {
    /// The widest cause of a letter, and the letter's word for each gap in it.
    pub(super) fn of(letter: &DeadLetter) -> (Self, Vec<String>) {
        let (parts, words) = cut(letter.error());
        let cause = Self {
            message_type: letter.message_type().map(Into::into),
            handler: letter.handler().map(Into::into),
            reason: letter.reason().as_str().into(),
            parts,
        };
        (cause, words)
    }

    /// The narrower cause in which each gap that is given a word holds just that one.
    pub(super) fn filled<'a>(&self, words: impl Iterator<Item = Option<&'a str>>) -> Self {
        let mut parts = self.parts[..1].to_vec();
        for (word, part) in words.zip(&self.parts[1..]) {
            match word.zip(parts.last_mut()) {
                Some((word, before)) => before.extend([word, part]),
                None => parts.push(part.clone()),
            }
        }
        Self { parts, ..self.clone() }
    }

    pub(super) fn describes(&self, letter: &DeadLetter) -> bool {
        self.message_type.as_deref() == letter.message_type()
            && self.handler.as_deref() == letter.handler()
            && self.reason == letter.reason().as_str()
            && fits(&self.parts, letter.error())
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

/// Splits off the word or the email address that `text` starts with, which may be empty.
fn first_word(text: &str) -> (&str, &str) {
    const LONGEST_ADDRESS: usize = 254;
    let near = &text[..text.floor_char_boundary(LONGEST_ADDRESS)];
    let is_in_address = |c: char| c.is_alphanumeric() || "-_.+@".contains(c);
    let address =
        near.split(|c| !is_in_address(c)).next().unwrap_or_default().trim_end_matches('.');
    match address.split_once('@') {
        Some((name, domain)) if name.starts_with(char::is_alphanumeric) && domain.contains('.') => {
            text.split_at(address.len())
        }
        _ => text.split_at(text.find(|c| !is_in_word(c)).unwrap_or(text.len())),
    }
}

/// Whether a word is of the kind that differs from one message to the next.
fn varies(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit() || c == '@')
}

/// Takes out of an error each email address, and each word that holds a digit, as ids and amounts do.
/// A word that is labelled as a code stays, since "HTTP 503" calls for a replay and "HTTP 402" does not.
fn cut(mut error: &str) -> (Vec<String>, Vec<String>) {
    let (mut parts, mut words, mut part, mut is_code) = (vec![], vec![], String::new(), false);
    while !error.is_empty() {
        let (word, rest) = first_word(error);
        if varies(word) && !is_code {
            parts.push(std::mem::take(&mut part));
            words.push(word.to_owned());
        } else {
            part.push_str(word);
        }
        if !word.is_empty() {
            is_code = BEFORE_A_CODE.iter().any(|label| word.eq_ignore_ascii_case(label));
        }
        let mut rest = rest.chars();
        part.extend(rest.next());
        error = rest.as_str();
    }
    parts.push(part);
    (parts, words)
}

fn fits(parts: &[String], error: &str) -> bool {
    let Some((first, others)) = parts.split_first() else { return false };
    let rest = others.iter().fold(error.strip_prefix(first.as_str()), |rest, part| {
        let (word, rest) = first_word(rest?);
        rest.strip_prefix(part.as_str()).filter(|_| varies(word))
    });
    rest == Some("")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_numbers_are_gaps_and_labelled_codes_are_not() {
        let error = "order 7 (0192f3a1-7b2c-7def) for zoë: no answer from 10.0.0.4:443 in 30s";
        assert_eq!(cut(error).0.join("#"), "order # (#) for zoë: no answer from #.#.#.#:# in #");
        assert!(fits(&cut(error).0, error));
        assert_eq!(cut("order 7: status: 503").0, ["order ", ": status: 503"]);
    }

    #[test]
    fn an_email_address_is_one_gap() {
        let (parts, words) = cut("no mailbox for zoë.k+7@example.com. Sorry");
        assert_eq!(
            (parts.join("#"), &*words[0]),
            ("no mailbox for #. Sorry".into(), "zoë.k+7@example.com")
        );
        assert!(fits(&parts, "no mailbox for al@example.org. Sorry"));
    }

    #[test]
    fn a_gap_takes_one_word_with_a_digit_and_the_rest_must_be_equal() {
        let parts = ["order ".to_owned(), " got 503".to_owned()];
        assert!(fits(&parts, "order a-7 got 503"));
        for other in ["order # got 503", "order 7 8 got 503", "order 7 got 5030", "order 7 got 402"]
        {
            assert!(!fits(&parts, other), "{other}");
        }
    }
}
