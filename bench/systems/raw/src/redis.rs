//! Two readers, each of which acknowledges, trims and reads again in one round trip.

use std::sync::Mutex;

use anyhow::Context;
use harness::{Result, async_trait, connect_redis, job};
use redis::aio::MultiplexedConnection;

use crate::{Broker, entry};

const GROUP: &str = "workers";
const READERS: usize = 2;
const READ_MESSAGES: usize = 256;

/// The last id that each reader has handled. Nothing below the least of them is still needed.
static HANDLED_TO: Mutex<[(u64, u64); READERS]> = Mutex::new([(0, 0); READERS]);

type Entry = (String, (String, Vec<u8>));
type Read = Option<((String, Vec<Entry>),)>;

pub struct Redis(MultiplexedConnection);

impl Redis {
    pub async fn connect() -> Result<Self> {
        Ok(Self(connect_redis(&job().url).await?))
    }
}

#[async_trait]
impl Broker for Redis {
    async fn store(&self, entries: Vec<String>) -> Result<()> {
        let mut pipeline = redis::Pipeline::with_capacity(entries.len());
        for entry in entries {
            pipeline.cmd("XADD").arg((&job().queue, "*", "body", entry));
        }
        Ok(pipeline.exec_async(&mut self.0.clone()).await?)
    }

    async fn consume(&self) -> Result<()> {
        let create = ("CREATE", &job().queue, GROUP, 0, "MKSTREAM");
        redis::cmd("XGROUP").arg(create).exec_async(&mut self.0.clone()).await?;
        (0..READERS).for_each(|reader| harness::spawn(read(reader)));
        Ok(())
    }
}

async fn read(reader: usize) -> Result<()> {
    let stream = &job().queue;
    let mut connection = connect_redis(&job().url).await?;
    let mut handled = Vec::<String>::new();
    loop {
        let mut pipeline = redis::pipe();
        if let Some(last) = handled.last() {
            pipeline.cmd("XACK").arg((stream, GROUP, &handled)).ignore();
            pipeline.cmd("XTRIM").arg((stream, "MINID", oldest_needed(reader, last)?)).ignore();
        }
        let count = READ_MESSAGES.div_ceil(entry::capacity()).max(64);
        pipeline.cmd("XREADGROUP").arg(("GROUP", GROUP, reader, "COUNT", count, "BLOCK", 0));
        let (read,): (Read,) =
            pipeline.arg(("STREAMS", stream, ">")).query_async(&mut connection).await?;

        handled.clear();
        for (id, (_, body)) in read.into_iter().flat_map(|((_, entries),)| entries) {
            entry::handle(&body).await?;
            handled.push(id);
        }
    }
}

fn oldest_needed(reader: usize, last: &str) -> Result<String> {
    let (time, sequence) = last.split_once('-').context("an id has two parts")?;
    let mut handled_to = HANDLED_TO.lock().expect("no reader panics");
    handled_to[reader] = (time.parse()?, sequence.parse()?);
    let (time, sequence) = handled_to.iter().min().copied().unwrap_or_default();
    Ok(format!("{time}-{sequence}"))
}
