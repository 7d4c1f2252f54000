//! The order in which a body's keys were sent.
//!
//! An object's order is the position that `jsonb` gives each of its keys, in decimal and all of one
//! width. Objects come in the order in which they end when the server prints the body, and one with
//! fewer than two keys is left out. So `{"b":1,"a":2}` has the order `10`.

use smallvec::SmallVec;

use super::tokens;

/// Deeper than any body that a handler can read, even in a pack.
const MAX_DEPTH: usize = 256;

/// A key with its value.
struct Member<'a> {
    key: &'a [u8],
    /// Where its part of the output starts. It ends where the next member's starts.
    start: usize,
}

type Positions = SmallVec<usize, 16>;

/// The order of a body's keys, or `None` if `jsonb` changes more than that and the spaces.
pub(super) fn describe(sent: &[u8]) -> Option<Vec<u8>> {
    let check = |_: &mut Vec<u8>, token: &[u8]| tokens::is_kept(token).then_some(());
    walk(sent, Vec::new(), check, |order, members| {
        let key = |member: usize| (members[member].key.len(), members[member].key);
        let mut sorted = Positions::from_iter(0..members.len());
        sorted.sort_unstable_by_key(|&member| key(member));
        // The server sorts keys by their text, which an escape makes shorter than its spelling.
        let has_escape = members.iter().any(|member| member.key.contains(&b'\\'));
        if has_escape || sorted.windows(2).any(|pair| key(pair[0]) == key(pair[1])) {
            return None;
        }
        rearrange(order, members, &sorted);

        let mut positions = sorted.clone();
        sorted.iter().enumerate().for_each(|(position, &member)| positions[member] = position);
        for position in positions {
            let digit = |power| b'0' + (position / 10_usize.pow(power) % 10) as u8;
            order.extend((0..width(members.len())).rev().map(digit));
        }
        Some(())
    })
}

/// The body with no spaces and its keys in this order, or `None` if the order does not fit it.
pub(super) fn restore(printed: &[u8], mut order: &[u8]) -> Option<Vec<u8>> {
    let copy = |body: &mut Vec<u8>, token: &[u8]| {
        if token != b" " {
            body.extend_from_slice(token);
        }
        Some(())
    };
    let body = walk(printed, Vec::with_capacity(printed.len()), copy, |body, members| {
        let width = width(members.len()) as usize;
        let numbers = order.split_off(..members.len() * width)?.chunks(width);
        let number = |digits| str::from_utf8(digits).ok()?.parse().ok();
        let positions: Positions = numbers.map(number).collect::<Option<_>>()?;
        let mut sorted = positions.clone();
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..members.len()) {
            return None;
        }
        // With a comma after the last member too, any of them can take any place.
        body.push(b',');
        rearrange(body, members, &positions);
        body.pop();
        Some(())
    })?;
    order.is_empty().then_some(body)
}

/// Calls `on_token` for each token, and `on_object` just before the end of each object that has
/// several members. Both write to the output, and either can stop the walk by returning `None`.
fn walk<'a>(
    json: &'a [u8],
    mut output: Vec<u8>,
    on_token: impl Fn(&mut Vec<u8>, &[u8]) -> Option<()>,
    mut on_object: impl FnMut(&mut Vec<u8>, &[Member<'a>]) -> Option<()>,
) -> Option<Vec<u8>> {
    // The members so far of each object that is open, and where each object's members begin.
    let mut members = SmallVec::<Member<'a>, 16>::new();
    let mut firsts = SmallVec::<usize, 8>::new();
    let mut previous = Member { key: &[], start: 0 };
    for token in tokens::of(json) {
        let current = Member { key: token, start: output.len() };
        match token {
            b"{" if firsts.len() == MAX_DEPTH => return None,
            b"{" => firsts.push(members.len()),
            b":" => members.push(previous),
            b"}" => {
                let first = firsts.pop()?;
                if members.len() > first + 1 {
                    on_object(&mut output, &members[first..])?;
                }
                members.truncate(first);
            }
            _ => {}
        }
        on_token(&mut output, token)?;
        previous = current;
    }
    Some(output)
}

/// Reorders the members' parts, which are at the end of the output.
fn rearrange(output: &mut Vec<u8>, members: &[Member<'_>], order: &[usize]) {
    let (start, end) = (members[0].start, output.len());
    if start == end || order.is_sorted() {
        return;
    }
    let parts = SmallVec::<u8, 512>::from(&output[start..]);
    output.truncate(start);
    for &member in order {
        let part_end = members.get(member + 1).map_or(end, |next| next.start);
        output.extend_from_slice(&parts[members[member].start - start..part_end - start]);
    }
}

/// How many digits each position takes in an object with this many members, which is at least two.
fn width(members: usize) -> u32 {
    (members - 1).ilog10() + 1
}
