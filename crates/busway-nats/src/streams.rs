//! Creates streams, and reads single messages from them.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use busway_core::envelope::Envelope;
use busway_core::transport::{BrokerError, Setup};
use serde_json::{Value, json};

use crate::api::{self, ApiError, code, unless};
use crate::names::Stream;
use crate::server::Server;
use crate::wire;

/// A message that was read without a consumer.
pub(crate) struct Stored {
    pub(crate) sequence: u64,
    pub(crate) time: Option<SystemTime>,
    pub(crate) envelope: Envelope,
}

impl Server {
    pub(crate) async fn stream_info(&self, stream: Stream<'_>) -> Result<Value, ApiError> {
        self.connection.call("STREAM.INFO", &self.names.stream(stream), Value::Null).await
    }

    /// Leaves a stream that exists as it is, so that an operator's limits and placement stay.
    pub(crate) async fn ensure(&self, stream: Stream<'_>, setup: Setup) -> Result<(), BrokerError> {
        match self.stream_info(stream).await {
            Err(failure) if failure.code == code::NO_STREAM && setup == Setup::Create => {}
            found => return Ok(found.map(drop)?),
        }
        // Only the answer tells a lone server from a cluster for sure. A cluster that cannot place
        // three replicas is an error, since it may just have a node down.
        let replicas = self.replicas.unwrap_or(3);
        let created = match self.create(stream, replicas).await {
            Err(failure) if failure.code == code::NOT_CLUSTERED && self.replicas.is_none() => {
                self.create(stream, 1).await
            }
            created => created,
        };
        // The loser of a race to create it may be told that its subjects overlap with the winner's.
        if created.is_err() && self.stream_info(stream).await.is_ok() {
            return Ok(());
        }
        unless(code::STREAM_EXISTS, created).map(drop).map_err(|error| {
            let advice = "a cluster needs a running node for each replica: see `?replicas=`";
            BrokerError::new(
                error.kind(),
                format_args!("cannot create a stream. {error} ({advice})"),
            )
        })
    }

    async fn create(&self, stream: Stream<'_>, replicas: u8) -> Result<Value, ApiError> {
        let name = self.names.stream(stream);
        let (retention, discard, max_messages) = match stream {
            Stream::Queue(_) | Stream::Delayed => ("workqueue", "new", -1),
            Stream::Dead => ("limits", "new", -1),
            Stream::Registry => ("limits", "old", 1),
        };
        let config = json!({
            "name": name,
            "subjects": [self.names.subjects(stream)],
            "storage": "file",
            "retention": retention,
            "discard": discard,
            "max_msgs": max_messages,
            "num_replicas": replicas,
        });
        self.connection.call("STREAM.CREATE", &name, config).await
    }

    /// How many messages a stream has on one subject.
    pub(crate) async fn count(
        &self,
        stream: Stream<'_>,
        subject: &str,
    ) -> Result<u64, BrokerError> {
        let (name, filter) = (self.names.stream(stream), json!({ "subjects_filter": subject }));
        let info = self.connection.call("STREAM.INFO", &name, filter).await?;
        Ok(api::number(&info["state"]["subjects"][subject]))
    }

    /// The first message on a subject whose sequence is `from` or more.
    pub(crate) async fn first_from(
        &self,
        stream: Stream<'_>,
        subject: &str,
        from: u64,
    ) -> Result<Option<Stored>, BrokerError> {
        let name = self.names.stream(stream);
        let which = json!({ "seq": from, "next_by_subj": subject });
        let found = self.connection.call("STREAM.MSG.GET", &name, which).await;
        let Some(found) = unless(code::NO_MESSAGE, found)? else { return Ok(None) };
        let message = &found["message"];
        let bytes = |field: &str| {
            BASE64_STANDARD.decode(message[field].as_str().unwrap_or_default()).map_err(|error| {
                BrokerError::unknown(format_args!("cannot read a message of `{name}`: {error}"))
            })
        };
        let headers = wire::decode_block(&String::from_utf8_lossy(&bytes("hdrs")?));
        Ok(Some(Stored {
            sequence: api::number(&message["seq"]),
            time: api::time(&message["time"]),
            envelope: Envelope { headers, body: bytes("data")?.into() },
        }))
    }
}
