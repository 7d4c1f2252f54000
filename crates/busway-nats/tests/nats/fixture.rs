//! A prefix of its own on the shared server, for each test.

use std::sync::Arc;

use busway::store::Store;
use busway::transport::Transport;
use busway::{BoxError, Clock, MemoryTransport, async_trait, header};
use busway_nats::async_nats::{Client, HeaderMap, ServerAddr};
use busway_nats::{ConnectOptions, NatsTransport};
use busway_test::conformance::{Fixture, Paired, StoreFixture, TransportFixture};
use serde_json::{Value, json};

pub(crate) type WithStore = Paired<Nats, Memory>;

pub(crate) struct Nats {
    url: String,
    prefix: String,
}

/// A plain client, logged in as the URL says.
pub(crate) async fn client(url: &str) -> Result<Client, BoxError> {
    let address: ServerAddr = url.parse()?;
    let [user, password] = [address.username(), address.password()].map(Option::unwrap_or_default);
    Ok(ConnectOptions::with_user_and_password(user.into(), password.into()).connect(url).await?)
}

/// Calls JetStream's API.
pub(crate) async fn call(client: &Client, what: &str, body: Value) -> Result<Value, BoxError> {
    let answer = client.request(format!("$JS.API.{what}"), body.to_string().into()).await?;
    let answer: Value = serde_json::from_slice(&answer.payload)?;
    match answer.get("error") {
        Some(error) => Err(format!("{what}: {error}").into()),
        None => Ok(answer),
    }
}

impl Nats {
    async fn streams(&self, client: &Client) -> Result<Vec<String>, BoxError> {
        let filter = json!({ "subject": format!("{}.>", self.prefix) });
        let names = call(client, "STREAM.NAMES", filter).await?["streams"].take();
        Ok(serde_json::from_value::<Option<_>>(names)?.unwrap_or_default())
    }
}

#[async_trait]
impl Fixture for Nats {
    async fn create() -> Result<Self, BoxError> {
        let url = std::env::var("NATS_URL").map_err(|_| "set NATS_URL: see scripts/brokers")?;
        let unique = client(&url).await?.new_inbox().replace("_INBOX.", "");
        Ok(Self { url, prefix: format!("test-{unique}") })
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        let client = client(&self.url).await?;
        for stream in self.streams(&client).await? {
            client.request(format!("$JS.API.STREAM.DELETE.{stream}"), "".into()).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl TransportFixture for Nats {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        Ok(Arc::new(NatsTransport::connect(format!("{}?prefix={}", self.url, self.prefix)).await?))
    }

    async fn send_raw(&self, queue: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        let mut headers = HeaderMap::new();
        if let Some(kind) = kind {
            headers.insert(header::TYPE, kind);
        }
        let subject = format!("{}.queue.{queue}", self.prefix);
        client(&self.url)
            .await?
            .request_with_headers(subject, headers, body.to_vec().into())
            .await?;
        Ok(())
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        Ok(self.streams(&client(&self.url).await?).await?.len())
    }
}

/// A store in the process, on the real clock.
pub(crate) struct Memory(MemoryTransport);

#[async_trait]
impl Fixture for Memory {
    async fn create() -> Result<Self, BoxError> {
        Ok(Self(MemoryTransport::with_clock(Clock::system())))
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

#[async_trait]
impl StoreFixture for Memory {
    async fn connect_store(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(self.0.store().ok_or("the memory transport has no store")?)
    }
}
