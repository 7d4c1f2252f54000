//! The summary as tables.

use comfy_table::{CellAlignment, Table, presets};
use harness::figure::{CONNECTIONS, CPU, LATENCY, MEMORY, RATE, TIME};

use crate::scenario::transport_name;
use crate::summary::{Ratio, Row, Summary};

pub fn print(summary: &Summary) {
    for condition in summary.conditions {
        println!("{condition}");
    }
    let header =
        ["", "system", "messages", "median", "range", "ms", "CPU µs", "peak MB", "conns", ""];
    let mut figures = table(&header, 2..9);
    for heat in summary.rows.chunk_by(|a, b| (a.transport, a.scenario) == (b.transport, b.scenario))
    {
        for (place, row) in heat.iter().enumerate() {
            let label = format!("{} {}", transport_name(row.transport), row.scenario);
            let label = if place == 0 { label } else { String::new() };
            figures.add_row([label].into_iter().chain(figure_cells(row)));
        }
    }
    println!("\n{}", figures.trim_fmt());

    if !summary.ratios.is_empty() {
        let mut ratios = table(&["", "Busway's", "against", "is", "target", ""], 3..5);
        ratios.add_rows(summary.ratios.iter().map(ratio_cells));
        println!("\n{}", ratios.trim_fmt());
    }
}

fn table(header: &[&str], numeric: std::ops::Range<usize>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for column in table.column_iter_mut().take(numeric.end).skip(numeric.start) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

fn figure_cells(row: &Row) -> Vec<String> {
    let median =
        |name| row.figures.get(name).map(|spread| short(spread.median)).unwrap_or_default();
    let (headline, unit) =
        if row.figures.contains_key(LATENCY) { (LATENCY, " ms") } else { (RATE, "/s") };
    let (middle, range) = row.figures.get(headline).map_or_else(Default::default, |spread| {
        (median(headline) + unit, format!("{}-{}", short(spread.min), short(spread.max)))
    });

    let columns = [TIME, CPU, MEMORY, CONNECTIONS];
    let others = row
        .figures
        .keys()
        .filter(|name| !columns.contains(name) && ![RATE, LATENCY].contains(name));
    let mut notes: Vec<_> = others.map(|&name| format!("{name} {}", median(name))).collect();
    if !row.errors.is_empty() {
        notes.push(format!("FAILED {} times", row.errors.len()));
    }

    let mut cells = vec![row.system.into(), row.messages.to_string(), middle, range];
    cells.extend(columns.map(median));
    cells.push(notes.join(", "));
    cells
}

fn ratio_cells(ratio: &Ratio) -> [String; 6] {
    let times = if ratio.against.is_some() { "x" } else { "" };
    let bound = if ratio.more_is_better { ">=" } else { "<=" };
    let verdict = match (ratio.met, ratio.target) {
        (Some(true), _) => "met",
        (Some(false), _) => "MISSED",
        (None, Some(_)) => "not judged",
        (None, None) => "",
    };
    [
        format!("{} {}", transport_name(ratio.transport), ratio.scenario),
        ratio.figure.into(),
        ratio.against.clone().unwrap_or_default(),
        short(ratio.value) + times,
        ratio.target.map(|target| format!("{bound} {target}{times}")).unwrap_or_default(),
        verdict.into(),
    ]
}

/// Three significant digits.
pub fn short(value: f64) -> String {
    let (value, suffix) = match value {
        1e6.. => (value / 1e6, "M"),
        1e3.. => (value / 1e3, "k"),
        _ => (value, ""),
    };
    let decimals = if value.fract() == 0.0 { 0.0 } else { 2.0 - value.log10().floor() };
    format!("{value:.*}{suffix}", decimals as usize)
}
