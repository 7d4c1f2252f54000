//! Sorts a bounded sample of dead letters by what went wrong.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use busway_core::admin::DeadLetter;
use jiff::Timestamp;
use serde::Serialize;

use super::cause::Cause;
use super::passes::Reader;
use crate::view::{Body, Letter, Time, indent};

const SAMPLE_BYTES: usize = 32 << 20;
const SHOWN_TEXT_BYTES: usize = 16 << 10;
const SHOWN_OF_A_GAP: usize = 4;

/// A gap whose words are few, and each in several letters on average, holds a code and not an id.
const MOST_CODES: usize = 8;
const LETTERS_PER_CODE: usize = 3;

#[derive(Default, Serialize)]
pub(super) struct Sample {
    /// How many dead letters the queue has, whether they match or not.
    total: u64,
    /// How many are in the groups.
    read: usize,
    /// Whether more may match after these.
    more: bool,
    /// The latest death, if these are all that match.
    seen_at: Option<Timestamp>,
    groups: Vec<Group>,
    #[serde(skip)]
    bytes: usize,
    /// The letters that were read, by their widest cause, until they are sorted into groups.
    #[serde(skip)]
    alike: Vec<(Cause, Vec<Member>)>,
}

#[derive(Serialize)]
struct Group {
    cause: Cause,
    count: usize,
    /// What fills each gap of the cause.
    gaps: Vec<Gap>,
    letters: Vec<Letter>,
}

#[derive(Serialize)]
struct Gap {
    /// How many different words there are.
    words: usize,
    /// The commonest words, each with the number of its letters.
    commonest: Vec<(String, usize)>,
}

/// A letter, with its word for each gap of its widest cause.
struct Member {
    words: Vec<String>,
    letter: Letter,
}

/// Sorts letters that have one widest cause into a group for each of their codes.
fn sort(widest: &Cause, members: Vec<Member>, groups: &mut Vec<Group>) {
    let gaps = members.first().map_or(0, |member| member.words.len());
    let tallies: Vec<_> = (0..gaps).map(|gap| tally(&members, gap)).collect();
    let codes = 2..=MOST_CODES.min(members.len() / LETTERS_PER_CODE);
    let holds_codes =
        |words: &[(String, _)]| codes.contains(&words.len()) && !words[0].0.contains('@');
    let with_codes = (0..gaps).filter(|&gap| holds_codes(&tallies[gap]));
    if let Some(gap) = with_codes.min_by_key(|&gap| tallies[gap].len()) {
        let mut by_code = BTreeMap::<_, Vec<_>>::new();
        for member in members {
            by_code.entry(member.words[gap].clone()).or_default().push(member);
        }
        return by_code.into_values().for_each(|members| sort(widest, members, groups));
    }
    // A word that they all share is in the title, so an action must not reach past it.
    let cause = widest.filled(tallies.iter().map(|words| (words.len() == 1).then(|| &*words[0].0)));
    let gap = |words: Vec<_>| Gap {
        words: words.len(),
        commonest: words.into_iter().take(SHOWN_OF_A_GAP).collect(),
    };
    groups.push(Group {
        cause,
        count: members.len(),
        gaps: tallies.into_iter().filter(|words| words.len() > 1).map(gap).collect(),
        letters: members.into_iter().map(|it| it.letter).collect(),
    });
}

/// The words in one gap, each with the number of its letters, commonest first.
fn tally(members: &[Member], gap: usize) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::<_, usize>::new();
    members.iter().for_each(|member| *counts.entry(&member.words[gap]).or_default() += 1);
    let mut words: Vec<_> = counts.into_iter().map(|(word, count)| (word.clone(), count)).collect();
    words.sort_by_key(|(_, count)| Reverse(*count));
    words
}

impl Sample {
    pub(super) const LETTERS: usize = 1000;

    /// `counted` is the queue's depth, and `passed` how many letters the pass went through.
    pub(super) fn finish(&mut self, counted: Option<u64>, passed: usize, is_from_the_start: bool) {
        self.more = !self.wants_more();
        self.total = counted.filter(|_| self.more).unwrap_or(0).max(passed as u64);
        self.seen_at = self.seen_at.filter(|_| is_from_the_start && !self.more);
        for (widest, members) in std::mem::take(&mut self.alike) {
            sort(&widest, members, &mut self.groups);
        }
        self.groups.sort_by_key(|group| Reverse(group.count));
    }

    fn add(&mut self, letter: &DeadLetter) {
        self.read += 1;
        self.seen_at = self.seen_at.max(letter.dead_at().map(|death| Time::from(death).0));
        self.bytes += letter.envelope().size();
        let (cause, words) = Cause::of(letter);
        let mut member = Member { words, letter: Letter::from(letter) };
        abridge_body(&mut member.letter.message.body);
        match self.alike.iter_mut().find(|(widest, _)| *widest == cause) {
            Some((_, members)) => members.push(member),
            None => self.alike.push((cause, vec![member])),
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
