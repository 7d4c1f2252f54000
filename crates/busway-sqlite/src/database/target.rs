//! Which file a URL names, and how connections to it are opened.

use std::path::{Path, PathBuf};
use std::time::Duration;

use busway_core::transport::BrokerError;
use percent_encoding::percent_decode_str;
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

/// The highest limit that SQLite accepts on a file's pages.
const ANY_SIZE: u32 = u32::MAX - 1;

#[derive(Debug)]
pub(crate) struct Target {
    /// Absolute and free of links, so that all processes agree on the files beside it.
    pub(crate) path: PathBuf,
    pub(crate) survives_power_cuts: bool,
    max_pages: u32,
}

impl Target {
    pub(crate) fn parse(url: &str) -> Result<Self, BrokerError> {
        let bad = |why: &str| BrokerError::refused(format_args!("cannot use `{url}`: {why}"));
        let example = "write it as `sqlite://bus.db` or `sqlite:///var/lib/shop/bus.db`";
        let in_memory = "a SQLite database in memory cannot be shared between connections; \
                         use `memory:` for a bus that keeps nothing";
        let scheme = url.split_once(':').filter(|(it, _)| it.eq_ignore_ascii_case("sqlite"));
        let (_, rest) = scheme.ok_or_else(|| bad(example))?;
        let rest = rest.strip_prefix("//").unwrap_or(rest);
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let path = percent_decode_str(path).decode_utf8().map_err(|_| bad("it is not UTF-8"))?;
        match path.trim_start_matches('/').trim_start_matches("file:") {
            "" => return Err(bad(&format!("it names no file; {example}"))),
            ":memory:" => return Err(bad(in_memory)),
            _ => {}
        }
        let path = std::path::absolute(&*path).map_err(|error| bad(&error.to_string()))?;
        let mut target =
            Self { path: resolve(path), survives_power_cuts: true, max_pages: ANY_SIZE };
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.to_ascii_lowercase().split_once('=').unwrap_or_default() {
                ("mode", "memory") | ("vfs", "memdb") => return Err(bad(in_memory)),
                // The application's own sqlx pool may need these in the same URL.
                ("mode", "rw" | "rwc") | ("cache", _) => {}
                ("synchronous", "full") => target.survives_power_cuts = true,
                ("synchronous", "normal") => target.survives_power_cuts = false,
                ("max_page_count", pages) if let Ok(pages @ 1..) = pages.parse() => {
                    target.max_pages = pages;
                }
                _ => {
                    return Err(bad(&format!(
                        "`{option}` is none of `synchronous=full`, `synchronous=normal` and \
                         `max_page_count=NUMBER`"
                    )));
                }
            }
        }
        Ok(target)
    }

    /// The file beside this one whose name has this suffix added.
    pub(crate) fn beside(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(suffix);
        name.into()
    }

    pub(crate) fn options(&self) -> SqliteConnectOptions {
        SqliteConnectOptions::new()
            .filename(&self.path)
            .disable_statement_logging()
            .row_buffer_size(1024)
            .pragma("temp_store", "memory")
    }

    /// For a connection that writes. It never waits inside SQLite, where nothing could cancel it.
    pub(crate) fn options_to_write(&self) -> SqliteConnectOptions {
        self.options()
            .busy_timeout(Duration::ZERO)
            .pragma("fullfsync", "on")
            .pragma("cache_size", "-16384")
            .pragma("wal_autocheckpoint", "4096")
            .pragma("journal_size_limit", "33554432")
    }

    /// The settings for a commit. One that only fetches or settles does not wait for the disk, and
    /// may pass the limit on the file's size, since a full file could not otherwise drain.
    pub(crate) fn pragmas(&self, durable: bool) -> String {
        let synchronous = if durable && self.survives_power_cuts { "full" } else { "normal" };
        let pages = if durable { self.max_pages } else { ANY_SIZE };
        format!("PRAGMA synchronous = {synchronous}; PRAGMA max_page_count = {pages}")
    }
}

/// Follows links, also to a file that does not exist yet.
fn resolve(mut path: PathBuf) -> PathBuf {
    const MOST_LINKS: usize = 40;
    for _ in 0..MOST_LINKS {
        let Ok(link) = path.read_link() else { break };
        path = path.parent().unwrap_or(Path::new("")).join(link);
    }
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path)
}
