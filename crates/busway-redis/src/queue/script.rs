use redis::Cmd;

use super::Queue;

/// A script's source: its flags, the prelude, and then files named from the caller's folder.
macro_rules! script {
    ($flags:literal, $($file:literal),+) => {
        concat!(
            "#!lua flags=", $flags, "\n",
            include_str!("../queue/prelude.lua"),
            $(include_str!($file)),+
        )
    };
}
pub(crate) use script;

/// A script holds up the whole server, so one call takes no more than about this much.
const ITEMS_PER_CALL: usize = 256;
const BYTES_PER_CALL: usize = 1 << 20;

/// Some hosted servers refuse a command of 4,000 arguments, so a list is cut at this many.
pub(crate) const MOST_ARGUMENTS: usize = 3000;

/// As many calls of one script as it takes to keep each of them short.
pub(crate) struct Calls {
    script: &'static str,
    calls: Vec<Cmd>,
    items: usize,
    bytes: usize,
}

impl Calls {
    pub(crate) fn new(script: &'static str) -> Self {
        Self { script, calls: Vec::new(), items: 0, bytes: 0 }
    }

    /// The call that is to take the arguments of one more item, of that size.
    pub(crate) fn with_room(&mut self, queue: &Queue, bytes: usize) -> &mut Cmd {
        let is_too_long = |call: &Cmd| call.args_iter().len() >= MOST_ARGUMENTS;
        if self.calls.last().is_none_or(is_too_long)
            || self.items >= ITEMS_PER_CALL
            || self.bytes >= BYTES_PER_CALL
        {
            self.calls.push(queue.eval(self.script));
            (self.items, self.bytes) = (0, 0);
        }
        self.items += 1;
        self.bytes += bytes;
        let latest = self.latest();
        &mut self.calls[latest]
    }

    /// The index of the call that took the latest item.
    pub(crate) fn latest(&self) -> usize {
        self.calls.len().saturating_sub(1)
    }

    pub(crate) fn finish(self) -> Vec<Cmd> {
        self.calls
    }
}
