use console::style;

use crate::command::output::Column::{Left, Right};
use crate::command::output::{Column, Output};
use crate::command::text;
use crate::problem::Problem;
use crate::view::{self, Body, Letter};

const COLUMNS: &[Column<Letter>] = &[
    Left("ID", |it| text::cut(or_dash(&it.message.id), 255)),
    Left("TYPE", |it| text::cut(or_dash(&it.message.message_type), 60)),
    Left("DIED", |it| it.dead_at.map_or("unknown".into(), text::from_now)),
    Right("ATTEMPTS", |it| it.attempts.to_string()),
    Left("REASON", |it| it.reason.into()),
    Left("ERROR", |it| text::cut(&it.error, 80)),
];

fn or_dash(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or("-")
}

pub(super) fn table(out: Output, letters: &[Letter]) -> Result<(), Problem> {
    out.rows(letters, COLUMNS)
}

pub(super) fn in_full(out: Output, letters: &[Letter]) -> Result<(), Problem> {
    if out.json {
        return table(out, letters);
    }
    letters.iter().try_for_each(|letter| out.print(describe(letter)))
}

fn describe(letter: &Letter) -> String {
    let Letter { reason, error, attempts, handler, dead_at, message } = letter;
    let died = dead_at.map(|time| format!("{:.0} ({})", time.0, text::from_now(time)));
    let header = |(name, value)| text::line(&format!("{name}: {value}"));
    let headers: Vec<_> = message.headers.iter().map(header).collect();
    let body = match &message.body {
        Body::Text(text) => view::indent(text),
        Body::Bytes(base64) => format!("not UTF-8; in base64:\n{base64}"),
    };
    let fields = [
        ("Id", or_dash(&message.id)),
        ("Type", or_dash(&message.message_type)),
        ("Handler", or_dash(handler)),
        ("Died", died.as_deref().unwrap_or("unknown")),
        ("Attempts", &attempts.to_string()),
        ("Reason", reason),
        ("Error", error),
        ("Headers", &headers.join("\n")),
        ("Body", &body),
    ];
    let margin = " ".repeat(10);
    let field =
        |(name, value)| format!("{:10}{}\n", style(name).bold(), text::lines(value, &margin));
    fields.map(field).concat()
}
