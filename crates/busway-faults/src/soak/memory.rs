use std::fmt;
use std::time::Duration;

/// Buffers and pools settle at their working size, which is no leak. That takes less than this.
const MOST_GROWTH_MIB: u64 = 8;

/// Finds a worker that holds too much at once, and one that holds more and more. It counts in MiB.
#[derive(Debug)]
pub(super) struct MemoryAudit {
    limit: u64,
    peak: Option<u64>,
    levels: Vec<(Duration, u64)>,
}

/// The resident memory of a process, in MiB.
pub(super) struct Usage {
    pub(super) now: u64,
    pub(super) peak: u64,
}

impl Usage {
    /// There is none for a process that has ended, or on a system other than Linux.
    pub(super) fn of(process: u32) -> Option<Self> {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let field = |name| {
            let kib = status.lines().find_map(|line| line.strip_prefix(name))?;
            Some(kib.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
        };
        Some(Self { now: field("VmRSS:")?, peak: field("VmHWM:")? })
    }
}

impl MemoryAudit {
    /// An audit that allows each worker this much.
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, peak: None, levels: Vec::new() }
    }

    /// Notes the most that some worker has held.
    pub(super) fn note_peak(&mut self, peak: u64) {
        self.peak = self.peak.max(Some(peak));
    }

    /// Notes what the one long-lived worker holds at this time.
    pub(super) fn note_level(&mut self, time: Duration, level: u64) {
        self.levels.push((time, level));
    }

    /// Whether no worker held too much, and the long-lived one did not keep growing.
    pub(super) fn passes(&self) -> bool {
        self.peak <= Some(self.limit) && self.growth() <= MOST_GROWTH_MIB
    }

    /// A burst raises the level for a moment, and a buffer raises the floor once. Only a leak raises
    /// the floor in each third of the run, so the lesser of the two rises counts.
    fn growth(&self) -> u64 {
        let Some([first, second, last]) = self.floors() else { return 0 };
        second.saturating_sub(first).min(last.saturating_sub(second))
    }

    /// The lowest level in each third of the run.
    fn floors(&self) -> Option<[u64; 3]> {
        let (began, ended) = (self.levels.first()?.0, self.levels.last()?.0);
        let floor = |third: u32| {
            let since = began + (ended - began) * third / 3;
            let until = began + (ended - began) * (third + 1) / 3;
            let levels = self.levels.iter().filter(|(time, _)| (since..=until).contains(time));
            levels.map(|&(_, level)| level).min()
        };
        Some([floor(0)?, floor(1)?, floor(2)?])
    }
}

impl fmt::Display for MemoryAudit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.peak {
            Some(peak) => writeln!(f, "{:<24}{peak} MiB of {} allowed", "peak memory", self.limit)?,
            None => writeln!(f, "{:<24}not measured, which needs Linux", "peak memory")?,
        }
        write!(f, "{:<24}", "memory growth")?;
        match self.floors() {
            Some([first, second, last]) => write!(
                f,
                "{} MiB of {MOST_GROWTH_MIB} allowed (at least {first}, {second} and {last} MiB \
                 held in the run's thirds)",
                self.growth()
            ),
            None => write!(f, "not measured"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(level_at: impl Fn(u64) -> u64) -> bool {
        let mut audit = MemoryAudit::new(256);
        for second in 0..90 {
            audit.note_level(Duration::from_secs(second), level_at(second));
            audit.note_peak(level_at(second));
        }
        audit.passes()
    }

    #[test]
    fn a_steady_rise_fails_but_one_step_or_ever_higher_bursts_do_not() {
        assert!(!passes(|second| 20 + second / 2));
        assert!(passes(|second| if second < 40 { 20 } else { 90 }));
        assert!(passes(|second| 20 + second % 2 * second));
    }

    #[test]
    fn one_moment_past_the_limit_fails() {
        assert!(passes(|second| if second == 40 { 256 } else { 20 }));
        assert!(!passes(|second| if second == 40 { 257 } else { 20 }));
    }
}
