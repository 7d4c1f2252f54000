//! Time, CPU, memory and connections of this process.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// What one run measured, by name.
pub type Figures = BTreeMap<String, f64>;

/// The names of the figures that the runner knows. It lists any others as notes.
pub mod figure {
    pub const RATE: &str = "per_second";
    pub const TIME: &str = "time_ms";
    pub const LATENCY: &str = "latency_ms";
    pub const P99: &str = "p99_ms";
    pub const CPU: &str = "cpu_us";
    pub const MEMORY: &str = "peak_mb";
    pub const CONNECTIONS: &str = "connections";
}

pub(crate) struct Meter {
    cpu_before: i64,
}

impl Meter {
    pub(crate) fn start() -> Result<Self> {
        Ok(Self { cpu_before: cpu_microseconds()? })
    }

    pub(crate) fn stop(self, messages: u64, elapsed: Duration) -> Result<Figures> {
        let cpu = cpu_microseconds()? - self.cpu_before;
        Ok(Figures::from([
            (figure::RATE.into(), messages as f64 / elapsed.as_secs_f64()),
            (figure::TIME.into(), milliseconds(elapsed)),
            (figure::CPU.into(), cpu as f64 / messages as f64),
            (figure::MEMORY.into(), peak_megabytes()?),
        ]))
    }
}

pub(crate) fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

fn cpu_microseconds() -> Result<i64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds())
}

// The peak in `getrusage` would include that of the runner, from before the `exec`.
fn peak_megabytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}

pub(crate) fn tcp_connections() -> Result<usize> {
    let open: HashSet<_> =
        fs::read_dir("/proc/self/fd")?.flatten().flat_map(|fd| fs::read_link(fd.path())).collect();
    let table = fs::read_to_string("/proc/self/net/tcp")?;
    let inodes = table.lines().filter_map(|row| row.split_whitespace().nth(9));
    Ok(inodes.filter(|inode| open.contains(Path::new(&format!("socket:[{inode}]")))).count())
}
