//! What became of each line.

use serde::Serialize;

use super::input::Line;

/// The first and last line of each run.
type Runs = Vec<(usize, usize)>;

#[derive(Serialize)]
pub(super) struct Receipt {
    pub(super) sent: usize,
    /// These were tried, and may or may not be stored.
    unconfirmed_lines: Runs,
    /// These were not tried.
    unsent_lines: Runs,
}

impl Receipt {
    /// The first `tried` lines were sent, but for the positions in `failed`, which ascend.
    pub(super) fn new(lines: &[Line], tried: usize, failed: &[usize]) -> Self {
        let run = |first: usize, last: usize| (lines[first].number, lines[last].number);
        let failures = failed.chunk_by(|a, b| a + 1 == *b);
        Self {
            sent: tried - failed.len(),
            unconfirmed_lines: failures.map(|it| run(it[0], it[it.len() - 1])).collect(),
            unsent_lines: Vec::from_iter(
                (tried < lines.len()).then(|| run(tried, lines.len() - 1)),
            ),
        }
    }

    /// A line of text for each kind of shortfall.
    pub(super) fn shortfall(&self) -> String {
        let kinds = [
            ("Lines not confirmed, which may or may not be stored", &self.unconfirmed_lines),
            ("Lines not sent", &self.unsent_lines),
        ];
        let range = |&(first, last): &(usize, usize)| match first == last {
            true => first.to_string(),
            false => format!("{first}-{last}"),
        };
        let describe = |(kind, runs): (&str, &Runs)| {
            format!("\n{kind}: {}", Vec::from_iter(runs.iter().map(range)).join(", "))
        };
        kinds.into_iter().filter(|(_, runs)| !runs.is_empty()).map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_become_the_lines_of_the_file() {
        let lines = [1, 2, 4, 5, 7, 9, 10].map(|number| Line { number, body: "{}".into() });
        let receipt = Receipt::new(&lines, 5, &[1, 2, 4]);
        assert_eq!(receipt.sent, 2);
        assert!(receipt.shortfall().ends_with("stored: 2-4, 7\nLines not sent: 9-10"));
    }
}
