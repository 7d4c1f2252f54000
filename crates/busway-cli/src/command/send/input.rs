//! The bodies to send, each with its line.

use std::io::{self, Read};
use std::path::Path;

use busway_core::Bytes;
use encoding_rs::{Encoding, UTF_8};
use serde::de::IgnoredAny;

use crate::problem::{Kind, Problem};

pub(super) struct Line {
    /// From 1, as an editor counts.
    pub(super) number: usize,
    pub(super) body: Bytes,
}

pub(super) fn read(path: &Path) -> Result<Vec<Line>, Problem> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(|error| error.to_string()).and_then(|_| split(bytes.into())).map_err(|problem| {
        Kind::BadInput.because(format_args!("cannot read {}: {problem}", path.display()))
    })
}

fn split(file: Bytes) -> Result<Vec<Line>, String> {
    let text = match Encoding::for_bom(&file).unwrap_or((UTF_8, 0)) {
        // Checked later, where a fault can be given its line.
        (encoding, mark) if encoding == UTF_8 => file.slice(mark..),
        (encoding, mark) => encoding
            .decode_without_bom_handling_and_without_replacement(&file[mark..])
            .ok_or(format!("it is not valid {}", encoding.name()))?
            .into_owned()
            .into(),
    };
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines: Vec<_> = (text.split(|byte| *byte == line_end).map(<[u8]>::trim_ascii).zip(1..))
        .filter(|(line, _)| !line.is_empty())
        .map(|(line, number)| Line { number, body: text.slice_ref(line) })
        .collect();
    match &lines[..] {
        [only] if is_array_of_objects(&only.body) => Err(
            "it is one JSON array, which would be sent as one message; `jq -c '.[]'` turns it into \
             JSON Lines, and an array that is one message goes in the JSON argument"
                .to_owned(),
        ),
        _ => Ok(lines),
    }
}

fn is_array_of_objects(json: &[u8]) -> bool {
    serde_json::from_slice::<Vec<std::collections::BTreeMap<String, IgnoredAny>>>(json).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let text = "\u{feff}{\"a\":\"é\"}\r\n\r\n \t\n [1] \r\n";
        let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in
            [text.into(), text.replace("\r\n", "\n").replace('\n', "\r").into_bytes(), utf16]
        {
            let lines = split(file.into()).unwrap();
            let read: Vec<_> = lines.iter().map(|line| (line.number, &line.body[..])).collect();
            assert_eq!(read, [(1, "{\"a\":\"é\"}".as_bytes()), (4, b"[1]")]);
        }
    }

    #[test]
    fn an_array_of_messages_is_not_taken_for_one() {
        assert!(split(r#"[{"a":1},{"a":2}]"#.into()).is_err_and(|error| error.contains("jq")));
    }
}
