//! What the systems on NATS share.

use anyhow::Result;
use async_nats::jetstream::stream::{Config, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context};
use async_nats::{ConnectOptions, ServerAddr};

use crate::job;

/// The user and the password in `url`, which async-nats does not take from there.
pub fn login(url: &str) -> Result<(String, String)> {
    let server: ServerAddr = url.parse()?;
    let part = |part: Option<&str>| part.unwrap_or_default().to_owned();
    Ok((part(server.username()), part(server.password())))
}

pub async fn connect(url: &str) -> Result<Context> {
    let (user, password) = login(url)?;
    Ok(jetstream::new(ConnectOptions::with_user_and_password(user, password).connect(url).await?))
}

/// Makes the job's queue a work queue on disk, as Busway's are. Its subject is its name.
pub async fn declare(jetstream: &Context) -> Result<Stream> {
    let name = job().queue.clone();
    let config = Config { name, retention: RetentionPolicy::WorkQueue, ..Config::default() };
    Ok(jetstream.get_or_create_stream(config).await?)
}
