use std::sync::Arc;

use busway::amqp::AmqpTransport;
use busway::transport::Transport;
use busway::{BoxError, async_trait};
use busway_test::conformance::{
    Fixture, Paired, TransportFixture, flow_suite, packed_suite, patterns_suite, stored_bus_suite,
    tracking_suite, transport_suite,
};
use lapin::{BasicProperties, Connection};
use serde_json::{Value, json};
use url::Url;

transport_suite! {
    #[ignore = "needs RabbitMQ at AMQP_URL"]
    Vhost { leases_run_out: false, holds_any_bytes: true }
}

mod with_redis {
    use super::*;

    patterns_suite! {
        #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
        Paired<Vhost, crate::redis::Prefix>
    }
    flow_suite! {
        #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
        Paired<Vhost, crate::redis::Prefix>
    }
    tracking_suite! {
        #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
        Paired<Vhost, crate::redis::Prefix>
    }
    mod slow {
        use super::*;

        packed_suite! {
            #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
            Paired<Vhost, crate::redis::Prefix>
        }
        stored_bus_suite! {
            #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
            Paired<Vhost, crate::redis::Prefix>
        }
    }
}

mod slow {
    mod with_postgres {
        use super::super::*;

        stored_bus_suite! {
            #[ignore = "needs RabbitMQ at AMQP_URL and PostgreSQL at DATABASE_URL"]
            Paired<Vhost, crate::pgmq::Database>
        }
    }
}

/// Amazon MQ's default policy, with RabbitMQ 4's default delivery limit.
mod under_policies {
    use super::*;

    type Hosted = Vhost<false, true>;

    mod slow {
        use super::*;

        stored_bus_suite! {
            #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
            Paired<Hosted, crate::redis::Prefix>
        }

        transport_suite! {
            #[ignore = "needs RabbitMQ at AMQP_URL"]
            Hosted { leases_run_out: false, holds_any_bytes: true }
        }
        patterns_suite! {
            #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
            Paired<Hosted, crate::redis::Prefix>
        }
        flow_suite! {
            #[ignore = "needs RabbitMQ at AMQP_URL and Redis at REDIS_URL"]
            Paired<Hosted, crate::redis::Prefix>
        }
    }
}

mod plugin {
    use super::*;

    transport_suite! {
        #[ignore = "needs RabbitMQ with the delayed-message plugin at AMQP_PLUGIN_URL"]
        Vhost<true> { leases_run_out: false, holds_any_bytes: true }
    }
    stored_bus_suite! {
        #[ignore = "needs RabbitMQ with the plugin at AMQP_PLUGIN_URL and Redis at REDIS_URL"]
        Paired<Vhost<true>, crate::redis::Prefix>
    }
}

/// A virtual host, made through the management API, whose port is the AMQP port + 10000.
pub(crate) struct Vhost<const PLUGIN: bool = false, const POLICIES: bool = false>(Url);

impl<const PLUGIN: bool, const POLICIES: bool> Vhost<PLUGIN, POLICIES> {
    fn api(&self, resource: &str) -> String {
        let url = &self.0;
        let (user, password) = (url.username(), url.password().unwrap_or_default());
        let (host, port) =
            (url.host_str().unwrap_or_default(), url.port().unwrap_or(5672) + 10_000);
        format!("http://{user}:{password}@{host}:{port}/api/{resource}{}", url.path())
    }
}

#[async_trait]
impl<const PLUGIN: bool, const POLICIES: bool> Fixture for Vhost<PLUGIN, POLICIES> {
    async fn create() -> Result<Self, BoxError> {
        let mut url = crate::url_in(if PLUGIN { "AMQP_PLUGIN_URL" } else { "AMQP_URL" })?;
        url.set_path(&crate::unique_name());
        let vhost = Self(url);
        ureq::put(vhost.api("vhosts")).send_empty()?;
        if POLICIES {
            let definition = json!({"overflow": "reject-publish", "max-length": 8_000_000, "delivery-limit": 20});
            let policy = json!({"pattern": ".*", "apply-to": "queues", "definition": definition});
            ureq::put(vhost.api("policies") + "/hosted").send(policy.to_string())?;
        }
        Ok(vhost)
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        ureq::delete(self.api("vhosts")).call()?;
        Ok(())
    }
}

#[async_trait]
impl<const PLUGIN: bool, const POLICIES: bool> TransportFixture for Vhost<PLUGIN, POLICIES> {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        let mut url = self.0.clone();
        if PLUGIN {
            url.query_pairs_mut().append_pair("delays", "plugin");
        }
        Ok(Arc::new(AmqpTransport::connect(url).await?))
    }

    async fn send_raw(&self, queue: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        let connection = Connection::connect(self.0.as_str(), Default::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        let bare = BasicProperties::default;
        let properties = kind.map_or_else(bare, |kind| bare().with_type(kind.into()));
        let options = Default::default();
        channel.basic_publish("".into(), queue.into(), options, body, properties).await?.await?;
        Ok(connection.close(200, "done".into()).await?)
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        let listing = ureq::get(self.api("queues")).call()?.into_body().into_reader();
        Ok(serde_json::from_reader::<_, Vec<Value>>(listing)?.len())
    }
}
