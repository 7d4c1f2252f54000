use std::collections::HashMap;

use anyhow::{Context, Result};
use busway::send::{Commands, One, Sending};
use busway::sqlx::{Connection, PgConnection};
use busway::{Bus, DeadLetter, Worker, header};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::handlers::{self, Notice};
use crate::protocol::{Job, Letter, Order, Post, Settings, TENANT};

pub(crate) struct Service {
    settings: Settings,
    bus: OnceCell<Bus>,
    workers: Mutex<HashMap<String, Worker>>,
}

impl Service {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, bus: OnceCell::new(), workers: Mutex::default() }
    }

    pub(crate) async fn obey(&self, order: Order) -> Result<Value> {
        match order {
            Order::Start(spec) => {
                let name = spec.name.clone();
                let endpoint = handlers::endpoint(spec, self.settings.is_outgoing);
                let worker = self.bus().await?.start(endpoint).await?;
                self.workers.lock().insert(name, worker);
            }
            Order::Stop(name) => {
                let worker = self.workers.lock().remove(&name);
                worker.context("it is not running")?.shutdown().await?;
            }
            Order::Send(post) => sending(self.bus().await?, post).await?,
            Order::SendAll(to, jobs) => {
                self.bus().await?.send_all(jobs).to(to).header(TENANT.0, TENANT.1).await?;
            }
            Order::Commit(posts) => self.commit(posts).await?,
            Order::Publish(job, delay) => {
                let event = self.bus().await?.publish(Notice(job)).header(TENANT.0, TENANT.1);
                delay.into_iter().fold(event, Sending::after).await?;
            }
            Order::Cancel(key) => return Ok(json!(self.bus().await?.cancel(key).await?)),
            Order::ListScheduled => {
                let mut jobs = HashMap::new();
                for waiting in self.bus().await?.admin().scheduled(1000).await? {
                    let job: Job = serde_json::from_slice(&waiting.envelope.body)?;
                    jobs.insert(waiting.key, job);
                }
                return Ok(json!(jobs));
            }
            Order::ListDead(endpoint) => {
                let letters = self.bus().await?.admin().dead_letters(endpoint).list().await?;
                return Ok(json!(letters.iter().map(letter).collect::<Result<Vec<_>>>()?));
            }
            Order::Replay(endpoint) => {
                return Ok(json!(self.bus().await?.admin().dead_letters(endpoint).replay().await?));
            }
            Order::Count(endpoint) => {
                let depth = self.bus().await?.admin().depth(&endpoint).await?;
                let others = depth.in_flight.unwrap_or(0) + depth.delayed.unwrap_or(0);
                return Ok(json!(depth.ready + others));
            }
            Order::ListPaused => return Ok(json!(self.bus().await?.admin().paused().await?)),
            Order::SetPaused(endpoint, paused) => {
                self.bus().await?.admin().set_paused(&endpoint, paused).await?;
            }
        }
        Ok(Value::Null)
    }

    async fn bus(&self) -> Result<&Bus> {
        self.bus.get_or_try_init(|| self.connect()).await
    }

    async fn connect(&self) -> Result<Bus> {
        let broker = busway::open_transport(&self.settings.url).await?;
        let mut bus = Bus::builder(broker).observer(handlers::observe);
        if let Some(store) = &self.settings.store {
            bus = bus.store(busway::open_store(store).await?);
        }
        Ok(if self.settings.packing { bus.packing() } else { bus }.await?)
    }

    async fn commit(&self, posts: Vec<Post>) -> Result<()> {
        let database = self.settings.store.as_ref().unwrap_or(&self.settings.url);
        let (bus, mut connection) = (self.connect().await?, PgConnection::connect(database).await?);
        let mut tx = connection.begin().await?;
        for post in posts {
            sending(&bus, post).in_tx(&mut tx).await?;
        }
        drop(bus);
        Ok(tx.commit().await?)
    }
}

fn sending(bus: &Bus, post: Post) -> Sending<'_, Commands, One> {
    let key = post.job.key;
    let sending = bus.send(post.job).to(post.to).header(TENANT.0, TENANT.1);
    let sending = post.id.iter().fold(sending, |sending, id| sending.header(header::ID, id));
    let sending = post.delay.into_iter().fold(sending, Sending::after);
    let sending = key.into_iter().fold(sending, Sending::partition_key);
    let sending = post.idempotency_key.into_iter().fold(sending, Sending::idempotency_key);
    post.schedule_key.into_iter().fold(sending, Sending::schedule_key)
}

fn letter(letter: &DeadLetter) -> Result<Letter> {
    Ok(Letter {
        job: serde_json::from_slice(&letter.envelope().body)?,
        id: letter.id().to_owned(),
        reason: letter.reason().to_string(),
        error: letter.error().to_owned(),
        attempts: letter.attempts(),
        handler: letter.handler().map(str::to_owned),
    })
}
