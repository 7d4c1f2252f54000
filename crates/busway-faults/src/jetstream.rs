use anyhow::{Context, Result, ensure};
use busway::nats::{ConnectOptions, async_nats};
use serde_json::{Value, json};
use url::Url;

/// A NATS server's streams, as an operator would change them.
#[derive(Debug)]
pub struct JetStream(async_nats::Client);

impl JetStream {
    /// Connects to the one server of `url`.
    pub async fn at(url: &str) -> Result<Self> {
        let url = Url::parse(url)?;
        let mut options = ConnectOptions::new();
        if let Some(password) = url.password() {
            options = options.user_and_password(url.username().into(), password.into());
        }
        Ok(Self(options.connect(url.as_str()).await?))
    }

    /// The names of the streams that begin with `prefix`.
    pub async fn streams(&self, prefix: &str) -> Result<Vec<String>> {
        let listed = self.ask("NAMES", json!({ "subject": format!("{prefix}.>") })).await?;
        let names: Option<_> = serde_json::from_value(listed["streams"].clone())?;
        Ok(names.unwrap_or_default())
    }

    /// Sets one of a stream's limits. -1 lifts it.
    pub async fn limit(&self, stream: &str, limit: &str, value: i64) -> Result<()> {
        let mut info = self.ask(&format!("INFO.{stream}"), json!({})).await?;
        let mut config = info.get_mut("config").context("the stream has no settings")?.take();
        config[limit] = value.into();
        self.ask(&format!("UPDATE.{stream}"), config).await.map(drop)
    }

    /// Deletes a stream and its messages.
    pub async fn delete(&self, stream: &str) -> Result<()> {
        self.ask(&format!("DELETE.{stream}"), Value::Null).await.map(drop)
    }

    async fn ask(&self, verb: &str, request: Value) -> Result<Value> {
        let body = if request.is_null() { String::new() } else { request.to_string() };
        let reply = self.0.request(format!("$JS.API.STREAM.{verb}"), body.into()).await?;
        let reply: Value = serde_json::from_slice(&reply.payload)?;
        ensure!(reply["error"].is_null(), "{verb}: {}", reply["error"]);
        Ok(reply)
    }
}
