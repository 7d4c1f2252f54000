//! The arguments of `hold.lua`.

use std::time::{Duration, UNIX_EPOCH};

use busway_core::transport::Due;
use redis::{RedisWrite, ToRedisArgs};
use uuid::Uuid;

/// Whole milliseconds, rounded up.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}

/// Milliseconds since 1970, or from now if after a `+`.
pub(crate) struct DueArg(pub(crate) Due);

impl ToRedisArgs for DueArg {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        match self.0 {
            Due::Now => out.write_arg(b"+0"),
            Due::After(delay) => out.write_arg_fmt(format_args!("+{}", millis(delay))),
            Due::At(time) => {
                out.write_arg_fmt(millis(time.duration_since(UNIX_EPOCH).unwrap_or_default()));
            }
        }
    }
}

/// Unique names for delayed messages. They rise, so that those due together keep their order.
#[derive(Default)]
pub(crate) struct Names(Option<u128>);

impl Names {
    pub(crate) fn next(&mut self) -> [u8; 32] {
        let name = self.0.map_or_else(|| Uuid::now_v7().as_u128(), |latest| latest + 1);
        self.0 = Some(name);
        let mut text = [0; 32];
        Uuid::from_u128(name).simple().encode_lower(&mut text);
        text
    }
}
