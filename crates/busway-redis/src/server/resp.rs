//! Just enough of Redis's protocol to walk over a reply without building it.

/// The start of a value, or all of one that holds no others.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    String(&'a [u8]),
    /// An array, a set, a map or a push, with the count of the values that follow as its own.
    Parent(usize),
    Other,
}

/// Takes the first token off `bytes`, if all of it is there.
#[inline]
pub(crate) fn take<'a>(bytes: &mut &'a [u8]) -> Option<Token<'a>> {
    let (line, mut rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
    let token = match (line[0], length(line)) {
        (b'$' | b'=' | b'!', Some(length)) => {
            Token::String(&rest.split_off(..length.checked_add(2)?)?[..length])
        }
        (b'*' | b'~' | b'>', Some(count)) => Token::Parent(count),
        (b'%', Some(count)) => Token::Parent(count.saturating_mul(2)),
        _ => Token::Other,
    };
    *bytes = rest;
    Some(token)
}

fn length(line: &[u8]) -> Option<usize> {
    let digits = line.get(1..line.len().checked_sub(2)?)?;
    digits.iter().try_fold(0_usize, |number, digit| {
        number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)? as usize)
    })
}
