//! Results go to standard output. Notes, progress and errors go to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use console::style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::text;
use crate::problem::{Kind, Problem};

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub(super) json: bool,
}

/// A table's column: its title, and each row's cell.
pub(super) enum Column<T> {
    Left(&'static str, fn(&T) -> String),
    Right(&'static str, fn(&T) -> String),
}

impl Output {
    /// Prints text that is already safe for a terminal.
    pub(super) fn print(self, safe: impl Display) -> Result<(), Problem> {
        writeln!(io::stdout(), "{safe}").map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Kind::ClosedPipe.because(error),
            _ => Kind::Other.because(format_args!("cannot write the output: {error}")),
        })
    }

    pub(super) fn print_json(self, value: &impl Serialize) -> Result<(), Problem> {
        let json = serde_json::to_string(value).map_err(|error| Kind::Other.because(error))?;
        self.print(text::line(&json))
    }

    /// Says what was done, in a sentence or as JSON.
    pub(super) fn result(
        self,
        sentence: impl Display,
        json: impl Serialize,
    ) -> Result<(), Problem> {
        if self.json {
            self.print_json(&json)
        } else {
            self.print(text::line(&sentence.to_string()))
        }
    }

    pub(super) fn rows<T: Serialize>(
        self,
        rows: &[T],
        columns: &[Column<T>],
    ) -> Result<(), Problem> {
        if self.json || rows.is_empty() {
            return rows.iter().try_for_each(|row| self.print_json(row));
        }
        let (titles, cells): (Vec<_>, Vec<_>) = (columns.iter())
            .map(|(Column::Left(title, cell) | Column::Right(title, cell))| (*title, *cell))
            .unzip();
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(titles);
        for row in rows {
            table.add_row(cells.iter().map(|cell| text::line(&cell(row))));
        }
        for (drawn, column) in table.column_iter_mut().zip(columns) {
            drawn.set_padding((0, 2));
            if let Column::Right(..) = column {
                drawn.set_cell_alignment(CellAlignment::Right);
            }
        }
        let drawn = table.trim_fmt();
        let (titles, body) = drawn.split_once('\n').unwrap_or((&drawn, ""));
        self.print(format_args!("{}\n{body}", style(titles).bold()))
    }

    /// A remark for people, which a script has no use for.
    pub(super) fn remark(self, text: impl Display) {
        if !self.json {
            note(text);
        }
    }
}

pub(super) fn note(text: impl Display) {
    to_stderr("", text);
}

pub(super) fn complain(problem: &Problem) {
    to_stderr(style("error: ").for_stderr().red().bold(), problem);
}

fn to_stderr(label: impl Display, text: impl Display) {
    let safe = text::lines(&text::without_logins(text.to_string()), "");
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "{label}{safe}");
}

/// A bar that shows only on a terminal, and goes when it is dropped.
pub(super) fn progress(doing: &'static str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => {
            (ProgressBar::new(total), "{msg} {bar:32.cyan/dim} {human_pos}/{human_len}, {eta} left")
        }
        None => (ProgressBar::no_length(), "{msg} {human_pos}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are fixed");
    bar.with_style(style.progress_chars("━╸─"))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
