//! A record under a hash is a key of its own, which holds its version and expires by itself.

use std::time::Duration;

use busway_core::store::{Answer, BrokerError, BrokerErrorKind, Record, Version, Write};
use redis::{Cmd, RedisWrite, ToRedisArgs, Value};
use uuid::Uuid;

use crate::queue::millis;
use crate::server::{Reply, Server, parse, unexpected};

const WRITE: &str = include_str!("hashed.lua");

/// A plain command for the common cases: a read, a write with no condition, and one that will most
/// likely find no record.
pub(super) fn command(server: &Server, hash: Uuid, write: Option<&Write>) -> Cmd {
    let mut call = Cmd::with_capacity(7, server.prefix().len() + 96);
    let Some(write) = write else {
        add_key(call.arg("GET"), server, hash);
        return call;
    };
    if write.life == Some(Duration::ZERO) {
        return script(server, hash, write);
    }
    add_key(call.arg("SET"), server, hash).arg(Spelled(Some(write.record.version)));
    call.arg(write.expected.map(|_| ("NX", "GET")))
        .arg(write.life.map(|life| ("PX", millis(life))));
    call
}

/// Whether a write must be repeated with the [`script`] after this reply to [`command`]: a full
/// server refused it, or the record exists with the expected version.
pub(super) fn needs_script(write: &Write, reply: &Reply) -> bool {
    match reply {
        Ok(Value::BulkString(found)) => version(found) == write.expected,
        Ok(_) => false,
        Err(error) => error.kind() == BrokerErrorKind::Unavailable,
    }
}

pub(super) fn script(server: &Server, hash: Uuid, write: &Write) -> Cmd {
    let mut call = redis::cmd("EVAL");
    add_key(call.arg(WRITE).arg(1), server, hash)
        .arg((Spelled(write.expected), Spelled(Some(write.record.version))))
        .arg(write.life.map(|life| millis(life).to_string()).unwrap_or_default());
    call
}

pub(super) fn answer(is_write: bool, reply: Reply) -> Result<Answer, BrokerError> {
    Ok(match parse(reply)? {
        Value::BulkString(found) => {
            Answer::Found(Record::new(version(&found).ok_or_else(unexpected)?, ""))
        }
        _ if is_write => Answer::Made,
        _ => Answer::Absent,
    })
}

fn add_key<'a>(command: &'a mut Cmd, server: &Server, hash: Uuid) -> &'a mut Cmd {
    command.write_arg_fmt(format_args!("{}:mark:{}", server.prefix(), hash.simple()));
    command
}

/// How the version zero is stored. Any other is 32 hexadecimal digits.
const ZERO: &[u8] = b"done";

struct Spelled(Option<Version>);

impl ToRedisArgs for Spelled {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        match self.0 {
            None => out.write_arg(b""),
            Some(0) => out.write_arg(ZERO),
            Some(version) => out
                .write_arg(Uuid::from_u128(version).simple().encode_lower(&mut [0; 32]).as_bytes()),
        }
    }
}

fn version(stored: &[u8]) -> Option<Version> {
    if stored == ZERO { Some(0) } else { Some(Uuid::try_parse_ascii(stored).ok()?.as_u128()) }
}
