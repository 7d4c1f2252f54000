/// Splits JSON into strings with their quotes, numbers, literals and single other bytes.
///
/// It checks nothing, and gives every byte of any input.
pub(super) fn of(mut json: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = match json.first()? {
            b'"' => string_length(json),
            _ => json.iter().take_while(|&&byte| is_in_word(byte)).count().max(1),
        };
        json.split_off(..length)
    })
}

/// Whether `jsonb` prints this token as it is. A token that is not JSON may get either answer.
pub(super) fn is_kept(token: &[u8]) -> bool {
    match token {
        [b'"', ..] => has_usual_escapes(token),
        b"true" | b"false" | b"null" | [b'{' | b'}' | b'[' | b']' | b',' | b':'] => true,
        // Zero loses its sign.
        [b'-', digits @ ..] => is_decimal(digits) && digits.iter().any(|&digit| digit > b'0'),
        digits => is_decimal(digits),
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+')
}

fn is_decimal(digits: &[u8]) -> bool {
    digits.iter().all(|&digit| digit.is_ascii_digit() || digit == b'.')
}

fn string_length(json: &[u8]) -> usize {
    let mut length = 1;
    while let Some(at) = json.get(length..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if json[length + at] == b'"' {
            return length + at + 1;
        }
        length += at + 2;
    }
    json.len()
}

/// serde and PostgreSQL both escape only what they must, and by a letter where there is one.
fn has_usual_escapes(mut string: &[u8]) -> bool {
    while let Some(at) = memchr::memchr(b'\\', string) {
        string = match &string[at + 1..] {
            [b'"' | b'\\' | b'b' | b'f' | b'n' | b'r' | b't', rest @ ..]
            | [b'u', b'0', b'0', b'0', b'0'..=b'7' | b'b' | b'e' | b'f', rest @ ..]
            | [b'u', b'0', b'0', b'1', b'0'..=b'9' | b'a'..=b'f', rest @ ..] => rest,
            _ => return false,
        };
    }
    true
}
