//! A queue for one bus's replies, which lasts only as long as its consumer.

use busway_core::transport::{self, BrokerError, Receiver};
use futures_util::{StreamExt, TryStreamExt, stream};
use lapin::Channel;

use crate::error::{Explain, explain};
use crate::message::Message;
use crate::names;
use crate::topology::occupy;

const ACTION: &str = "receive replies";
const BATCH: usize = 256;

pub(crate) async fn open(channel: &Channel, name: &str) -> Result<Box<dyn Receiver>, BrokerError> {
    let consumer = occupy(channel, &names::inbox(name)).await.could_not(ACTION)?;
    let replies = consumer.map_ok(|reply| Message::from(reply).envelope());
    // The replies that came before a failure are still good.
    let batches = replies.try_ready_chunks(BATCH).flat_map(|batch| {
        stream::iter(match batch {
            Ok(replies) => vec![Ok(replies)],
            Err(cut_short) => vec![Ok(cut_short.0), Err(explain(&cut_short.1, ACTION))],
        })
    });
    Ok(transport::inbox(batches))
}
