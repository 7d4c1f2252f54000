use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use busway::Bus;
use busway::transport::{QueueSpec, Setup, Transport};
use busway_amqp::AmqpTransport;
use lapin::options::QueueDeclareOptions;
use lapin::{Channel, Connection};
use url::Url;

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
        let (channel, options) = (self.foreign().await, QueueDeclareOptions::default().passive());
        channel
            .queue_declare(queue.into(), options, Default::default())
            .await
            .unwrap()
            .message_count()
    }

    pub(crate) fn count_queues(&self) -> usize {
        let listing = ureq::get(self.api("queues")).call().unwrap().into_body().into_reader();
        serde_json::from_reader::<_, Vec<serde_json::Value>>(listing).unwrap().len()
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
