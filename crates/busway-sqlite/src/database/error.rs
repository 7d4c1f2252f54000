//! Turns SQLite's errors into ones that name the file, the cause and the fix.

use std::fmt::Display;

use busway_core::transport::BrokerError;
use busway_core::transport::BrokerErrorKind::{self, Missing, Refused, Unavailable, Unknown};

use super::Target;

const BUSY: i32 = 5;
const READONLY: i32 = 8;
const IOERR: i32 = 10;
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const CANTOPEN: i32 = 14;
const TOOBIG: i32 = 18;
const CONSTRAINT: i32 = 19;
const NOTADB: i32 = 26;

/// SQLite's primary result code, which is the low byte of the extended one.
fn code(error: &sqlx::Error) -> Option<i32> {
    Some(error.as_database_error()?.code()?.parse::<i32>().ok()? & 0xff)
}

pub(crate) fn is_busy(error: &sqlx::Error) -> bool {
    code(error) == Some(BUSY)
}

impl Target {
    pub(crate) fn fault(&self, kind: BrokerErrorKind, what: impl Display) -> BrokerError {
        BrokerError::new(kind, format_args!("the SQLite file `{}` {what}", self.path.display()))
    }

    pub(crate) fn held_too_long(&self) -> BrokerError {
        let what = "has one writer at a time, and an open transaction has kept this write waiting; \
                    keep transactions short, and send from inside one with `.in_tx(..)`";
        self.fault(Unavailable, what)
    }

    pub(crate) fn stopped(&self) -> BrokerError {
        self.fault(Unknown, "was not reached, because Busway's thread for it has stopped")
    }

    pub(crate) fn explain(&self, error: &sqlx::Error) -> BrokerError {
        let said = error.as_database_error().map_or(error.to_string(), |it| it.message().into());
        let has_folder = || self.path.parent().is_some_and(|folder| folder.is_dir());
        let (kind, what) = match code(error) {
            Some(BUSY) => {
                let what = "is being written by another connection; begin a transaction that \
                            reads before it writes with `begin_with(\"BEGIN IMMEDIATE\")`";
                return self.fault(Unavailable, what);
            }
            Some(FULL) => {
                (Unavailable, "cannot grow: the disk is full, or `max_page_count` is reached")
            }
            Some(CANTOPEN) if !has_folder() => (Unavailable, "is in a folder that does not exist"),
            Some(CANTOPEN) if self.path.is_dir() => (Unavailable, "is a folder; name a file in it"),
            Some(READONLY | CANTOPEN) => (
                Unavailable,
                "cannot be opened for writing; check that neither it nor its folder is read-only",
            ),
            Some(NOTADB) => (Unavailable, "is not a SQLite database; name another file"),
            Some(CORRUPT) => (Unavailable, "is damaged; restore it from a backup"),
            Some(IOERR) => (Unknown, "cannot be read or written; the disk may be full or failing"),
            Some(TOOBIG | CONSTRAINT) => (Refused, "refused a write"),
            _ if said.starts_with("no such table") => (Missing, "lacks Busway's tables"),
            _ => (Unavailable, "cannot be used"),
        };
        self.fault(kind, format_args!("{what} ({said})"))
    }
}
