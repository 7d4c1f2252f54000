use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use busway::Bus;
use busway::transport::{QueueSpec, Setup, Transport};
use busway_amqp::AmqpTransport;
use lapin::options::QueueDeclareOptions;
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Connection, Queue};
use serde_json::{Value, json};
use url::Url;

use super::risks;

/// A virtual host that one test has to itself.
pub(crate) struct Vhost {
    pub(crate) url: Url,
}

impl Vhost {
    pub(crate) fn new() -> Self {
        Self::on(&std::env::var("AMQP_URL").expect("AMQP_URL is not set"))
    }

    pub(crate) fn on(broker: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mut url = Url::parse(broker).unwrap();
        url.set_path(&format!("amqp-{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed)));
        let vhost = Self { url };
        ureq::put(vhost.api("vhosts")).send_empty().unwrap();
        vhost
    }

    pub(crate) async fn connect(&self) -> AmqpTransport {
        AmqpTransport::connect(self.url.clone()).await.unwrap()
    }

    pub(crate) async fn bus(&self) -> Bus {
        Bus::builder(self.connect().await).await.unwrap()
    }

    /// A transport on which queue `jobs` is declared.
    pub(crate) async fn transport(&self) -> AmqpTransport {
        let transport = self.connect().await;
        transport.prepare(Setup::Create).await.unwrap();
        transport.declare(&QueueSpec::new("jobs"), Setup::Create).await.unwrap();
        transport
    }

    /// A channel of a program that knows nothing of Busway.
    pub(crate) async fn foreign(&self) -> Channel {
        let connection = Connection::connect(self.url.as_str(), Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.confirm_select(Default::default()).await.unwrap();
        channel
    }

    pub(crate) async fn delete(&self, queue: &str) {
        self.foreign().await.queue_delete(queue.into(), Default::default()).await.unwrap();
    }

    pub(crate) async fn ready(&self, queue: &str) -> u32 {
        self.counts(queue).await.message_count()
    }

    pub(crate) async fn consumers(&self, queue: &str) -> u32 {
        self.counts(queue).await.consumer_count()
    }

    async fn counts(&self, queue: &str) -> Queue {
        let (channel, options) = (self.foreign().await, QueueDeclareOptions::default().passive());
        channel.queue_declare(queue.into(), options, Default::default()).await.unwrap()
    }

    pub(crate) fn queues(&self) -> Vec<String> {
        let listing = ureq::get(self.api("queues")).call().unwrap().into_body().into_reader();
        let queues: Vec<Value> = serde_json::from_reader(listing).unwrap();
        queues.iter().map(|queue| queue["name"].as_str().unwrap().into()).collect()
    }

    pub(crate) fn count_queues(&self) -> usize {
        self.queues().len()
    }

    /// Replaces the virtual host's one policy.
    pub(crate) fn set_policy(&self, pattern: &str, definition: Value) {
        let policy = json!({"pattern": pattern, "definition": definition, "apply-to": "queues"});
        ureq::put(self.api("policies") + "/test").send(policy.to_string()).unwrap();
    }

    /// Sets the user's rights in this virtual host, for the channels that it opens from now on.
    pub(crate) fn permit(&self, configure: &str, write: &str, read: &str) {
        let rights = json!({"configure": configure, "write": write, "read": read});
        let address = format!("{}/{}", self.api("permissions"), self.url.username());
        ureq::put(address).send(rights.to_string()).unwrap();
    }

    /// What a bus that connects now would warn of.
    pub(crate) async fn risks_at_start(&self) -> Vec<String> {
        let transport = self.connect().await;
        transport.prepare(Setup::Create).await.unwrap();
        risks(&transport).await
    }

    /// Delays an event by one tick, as another language or an earlier version does.
    pub(crate) async fn publish_delayed_event_by_hand(&self, kind: &str, number: u64) {
        let headers = flags(&["busway-delay-00", "busway-delay-event"]);
        let properties = BasicProperties::default().with_type(kind.into()).with_headers(headers);
        let (channel, body) = (self.foreign().await, number.to_string());
        let (level, options) = ("busway.delay.00".into(), Default::default());
        let sent = channel.basic_publish(level, kind.into(), options, body.as_bytes(), properties);
        assert!(sent.await.unwrap().await.unwrap().is_ack());
    }

    /// Makes the binding that earlier versions make when they start.
    pub(crate) async fn bind_discard(&self) {
        let (queue, exchange) = ("busway.discard".into(), "busway.due".into());
        let (channel, events) = (self.foreign().await, flags(&["busway-delay-event"]));
        channel.queue_bind(queue, exchange, "".into(), Default::default(), events).await.unwrap();
    }

    fn api(&self, resource: &str) -> String {
        let url = &self.url;
        let (login, host) = (url.password().unwrap(), url.host_str().unwrap());
        let port = url.port().unwrap() + 10_000;
        format!("http://{}:{login}@{host}:{port}/api/{resource}{}", url.username(), url.path())
    }
}

impl Drop for Vhost {
    fn drop(&mut self) {
        let _ = ureq::delete(self.api("vhosts")).call();
    }
}

fn flags(names: &[&str]) -> FieldTable {
    let mut table = FieldTable::default();
    names.iter().for_each(|&name| _ = table.insert(name.into(), true.into()));
    table
}
