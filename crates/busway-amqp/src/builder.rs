use std::sync::Arc;

use busway_core::transport::BrokerError;
use futures_util::FutureExt;

use crate::connection::{Address, Dialer};
use crate::rustls::ClientConfig;
use crate::{AmqpTransport, Delays};

/// The options of an [`AmqpTransport`]. Each one overrides what the URL says.
///
/// ```no_run
/// # use busway_amqp::{AmqpTransport, Delays};
/// # async fn connect() -> Result<(), Box<dyn std::error::Error>> {
/// let transport = AmqpTransport::builder("amqp://localhost")
///     .connection_name("billing")
///     .delays(Delays::Plugin)
///     .connect()
///     .await?;
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct AmqpBuilder {
    url: String,
    delays: Option<Delays>,
    tls: Option<Arc<ClientConfig>>,
    connection_name: String,
}

impl AmqpBuilder {
    pub(crate) fn new(url: String) -> Self {
        Self { url, delays: None, tls: None, connection_name: "busway".into() }
    }

    /// Chooses where delayed messages and retries wait.
    pub fn delays(mut self, delays: Delays) -> Self {
        self.delays = Some(delays);
        self
    }

    /// Uses the application's own TLS settings. The URL must start with `amqps://`.
    pub fn tls(mut self, config: impl Into<Arc<ClientConfig>>) -> Self {
        self.tls = Some(config.into());
        self
    }

    /// Sets the name that RabbitMQ shows for this transport's connections.
    pub fn connection_name(mut self, name: impl Into<String>) -> Self {
        self.connection_name = name.into();
        self
    }

    /// Connects to the first host that answers.
    pub async fn connect(self) -> Result<AmqpTransport, BrokerError> {
        let address = Address::parse(&self.url)?;
        let delays = self.delays.unwrap_or(address.delays);
        let dialer = Dialer::new(address, self.tls, self.connection_name)?;
        // lapin's types nest so deeply that they would pass the caller's recursion limit.
        AmqpTransport::open(dialer, delays).boxed().await
    }
}

// Leaves out the URL, which holds a password.
busway_core::brief_debug!(
    AmqpBuilder,
    |it| delays = it.delays,
    connection_name = it.connection_name
);
