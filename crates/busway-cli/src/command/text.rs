//! Text for a terminal. Whatever came from a message passes through here.

use std::fmt::Write;
use std::time::Duration;

use indicatif::HumanCount;
use jiff::Timestamp;

use crate::view::Time;

/// Whether a character can command a terminal, or reorder what it shows.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line, with each unsafe character written as JSON escapes it. JSON therefore stays JSON.
pub(super) fn line(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => safe.push_str("\\n"),
            '\t' => safe.push_str("\\t"),
            c if is_unsafe(c) => _ = write!(safe, "\\u{:04x}", u32::from(c)),
            c => safe.push(c),
        }
    }
    safe
}

/// As [`line`], but it keeps line breaks, and puts `margin` after each.
pub(super) fn lines(text: &str, margin: &str) -> String {
    text.split('\n').map(line).collect::<Vec<_>>().join(&format!("\n{margin}"))
}

pub(super) fn cut(text: &str, most_chars: usize) -> String {
    match text.char_indices().nth(most_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Hides each of the process's arguments that is a URL with a login, wherever `text` repeats it.
pub(super) fn without_logins(text: String) -> String {
    std::env::args_os().fold(text, |text, argument| {
        let argument = argument.to_string_lossy();
        match argument.split_once("://") {
            Some((_, rest)) if rest.contains('@') || rest.contains("pass") => {
                text.replace(rest, "…").replace(&rest.escape_debug().to_string(), "…")
            }
            _ => text,
        }
    })
}

/// The word for a value in JSON.
pub(super) fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

pub(super) fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => two_units(s / 60, 'm', s % 60, 's'),
        s @ ..86_400 => two_units(s / 3600, 'h', s / 60 % 60, 'm'),
        s => two_units(s / 86_400, 'd', s / 3600 % 24, 'h'),
    }
}

fn two_units(large: u64, large_unit: char, small: u64, small_unit: char) -> String {
    match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
    }
}

pub(super) fn from_now(Time(time): Time) -> String {
    let ahead = time.duration_since(Timestamp::now());
    let distance = duration(ahead.unsigned_abs());
    if ahead.is_negative() { format!("{distance} ago") } else { format!("in {distance}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_json_means_the_same() {
        let hostile = "\u{1b}]0;x\u{7}\r\n\u{7f}\u{9b}2J\u{202e}é";
        let printed = line(&serde_json::to_string(hostile).unwrap());
        assert!(!printed.contains(is_unsafe), "{printed:?}");
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), hostile);
    }
}
