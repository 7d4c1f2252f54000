//! A pass over one queue's subject in the dead-letter stream. It holds nothing in the server.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use busway_core::async_trait;
use busway_core::envelope::Envelope;
use busway_core::envelope::header::CLEARED_BY_REPLAY;
use busway_core::transport::{
    BrokerError, DeadLetterCursor, Delivery, Due, FETCH_BYTES, Receipt, Remedy,
};
use serde_json::json;

use crate::api::{self, code};
use crate::names::Stream;
use crate::server::Server;

pub(crate) struct Cursor {
    server: Arc<Server>,
    queue: String,
    unseen: Range<u64>,
    /// The latest page, by sequence.
    page: HashMap<u64, Envelope>,
}

impl Cursor {
    pub(crate) async fn open(server: &Arc<Server>, queue: &str) -> Result<Self, BrokerError> {
        server.stream_info(Stream::Queue(queue)).await?;
        let last = api::number(&server.stream_info(Stream::Dead).await?["state"]["last_seq"]);
        let (server, queue) = (Arc::clone(server), queue.to_owned());
        Ok(Self { server, queue, unseen: 1..last + 1, page: HashMap::new() })
    }
}

#[async_trait]
impl DeadLetterCursor for Cursor {
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let subject = self.server.names.dead(&self.queue);
        let (mut letters, mut bytes, mut unseen) = (Vec::new(), 0, self.unseen.clone());
        while letters.len() < max && bytes < FETCH_BYTES && !unseen.is_empty() {
            let found = self.server.first_from(Stream::Dead, &subject, unseen.start).await?;
            let Some(letter) = found.filter(|it| unseen.contains(&it.sequence)) else { break };
            unseen.start = letter.sequence + 1;
            bytes += letter.envelope.size();
            letters.push(Delivery::new(letter.envelope, Receipt::new(0, letter.sequence), 0));
        }
        self.unseen = unseen;
        self.page = letters.iter().map(|one| (one.receipt.turn, one.envelope.clone())).collect();
        Ok(letters)
    }

    async fn settle(&mut self, receipts: &[Receipt], remedy: Remedy) -> Result<(), BrokerError> {
        let (server, mut outcome) = (&self.server, Ok(()));
        let letters = receipts.iter().filter_map(|receipt| self.page.get_key_value(&receipt.turn));
        let (mut sequences, letters): (Vec<u64>, Vec<_>) = letters.unzip();
        if remedy == Remedy::Replay {
            let fresh = |letter: &Envelope| {
                let mut letter = letter.clone();
                CLEARED_BY_REPLAY.iter().for_each(|name| letter.headers.remove(name));
                Ok(vec![server.copy(&self.queue, Due::Now, &letter)])
            };
            let stored = server.store(letters.into_iter().map(fresh).collect()).await;
            let mut results = stored.iter();
            sequences.retain(|_| results.next().is_some_and(Result::is_ok));
            outcome = stored.into_iter().try_for_each(|result| result.map(drop));
        }
        let stream = server.names.stream(Stream::Dead);
        let delete = |sequence| {
            api::request(
                "STREAM.MSG.DELETE",
                &stream,
                &json!({ "seq": sequence, "no_erase": true }),
            )
        };
        for answer in server.connection.ask_all(sequences.iter().map(delete).collect()).await {
            match api::read(answer, &stream) {
                Err(failure) if !is_already_gone(&failure) => return Err(failure.into()),
                _ => {}
            }
        }
        self.page.retain(|sequence, _| !sequences.contains(sequence));
        outcome
    }
}

/// Another cursor may have removed the letter, which servers report in several ways.
fn is_already_gone(failure: &api::ApiError) -> bool {
    matches!(failure.code, code::NO_SEQUENCE | code::NO_MESSAGE)
        || (failure.code == code::DELETE_FAILED && failure.error.to_string().contains("found"))
}
