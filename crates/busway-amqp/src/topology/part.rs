use std::fmt;

use busway_core::transport::{BrokerError, Setup};
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Consumer, ExchangeKind, Queue};

use crate::error::{Explain, cause, explain, short};

pub(super) const PLUGIN_EXCHANGE_TYPE: &str = "x-delayed-message";

/// An exchange, a queue or a binding.
pub(super) struct Part {
    name: String,
    shape: Shape,
    arguments: FieldTable,
}

enum Shape {
    Exchange(ExchangeKind),
    Queue,
    QueueBinding { source: String, key: String },
    ExchangeBinding { source: String },
}

impl Part {
    pub(super) fn exchange(name: &str, kind: ExchangeKind) -> Self {
        Self::new(name, Shape::Exchange(kind))
    }

    pub(super) fn queue(name: &str) -> Self {
        Self::new(name, Shape::Queue)
    }

    pub(super) fn queue_binding(source: &str, queue: &str, key: &str) -> Self {
        Self::new(queue, Shape::QueueBinding { source: source.into(), key: key.into() })
    }

    pub(super) fn exchange_binding(source: &str, destination: &str) -> Self {
        Self::new(destination, Shape::ExchangeBinding { source: source.into() })
    }

    fn new(name: &str, shape: Shape) -> Self {
        Self { name: name.into(), shape, arguments: FieldTable::default() }
    }

    pub(super) fn with(mut self, argument: &str, value: impl Into<AMQPValue>) -> Self {
        self.arguments.insert(argument.into(), value.into());
        self
    }

    pub(super) fn queue_name(&self) -> Option<&str> {
        matches!(self.shape, Shape::Queue).then_some(&self.name)
    }

    pub(super) async fn ensure(&self, channel: &Channel, setup: Setup) -> Result<(), BrokerError> {
        let (name, arguments) = (short("name", &self.name)?, self.arguments.clone());
        let passive = setup == Setup::Verify;
        let declared = match &self.shape {
            Shape::Exchange(kind) => {
                let options =
                    ExchangeDeclareOptions { passive, durable: true, ..Default::default() };
                channel.exchange_declare(name, kind.clone(), options, arguments).await
            }
            Shape::Queue => {
                let options = QueueDeclareOptions { passive, ..QueueDeclareOptions::durable() };
                channel.queue_declare(name, options, arguments).await.map(drop)
            }
            // AMQP has no way to look at a binding.
            _ if passive => Ok(()),
            Shape::QueueBinding { source, key } => {
                let (source, key) = (source.as_str().into(), short("event type", key)?);
                channel.queue_bind(name, source, key, Default::default(), arguments).await
            }
            Shape::ExchangeBinding { source } => {
                let source = source.as_str().into();
                channel.exchange_bind(name, source, "".into(), Default::default(), arguments).await
            }
        };
        declared.map_err(|error| self.failure(&error, setup))
    }

    fn failure(&self, error: &lapin::Error, setup: Setup) -> BrokerError {
        let cause = cause(error);
        if cause.contains("inequivalent arg") {
            BrokerError::refused(format_args!(
                "RabbitMQ already has a different {self} ({cause}): empty and delete it, \
                 or use another name or virtual host"
            ))
        } else if cause.contains(PLUGIN_EXCHANGE_TYPE) {
            BrokerError::refused(
                "RabbitMQ lacks the plugin rabbitmq_delayed_message_exchange: enable it, \
                 or leave out `delays=plugin` to delay messages without it",
            )
        } else if setup == Setup::Verify {
            explain(error, format_args!("find {self}"))
        } else {
            explain(error, format_args!("declare {self}"))
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Exchange(_) => write!(f, "exchange '{}'", self.name),
            Shape::Queue => write!(f, "queue '{}'", self.name),
            Shape::QueueBinding { source, .. } | Shape::ExchangeBinding { source } => {
                write!(f, "binding from '{source}' to '{}'", self.name)
            }
        }
    }
}

/// Makes a queue that nobody else can consume, and that goes when the consumer does.
pub(crate) async fn occupy(channel: &Channel, queue: &str) -> lapin::Result<Consumer> {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("classic".into()));
    // For a queue that never gets its consumer, because this call is cancelled.
    arguments.insert("x-expires".into(), AMQPValue::LongLongInt(60_000));
    let options = QueueDeclareOptions { exclusive: true, auto_delete: true, ..Default::default() };
    channel.queue_declare(queue.into(), options, arguments).await?;
    let options = BasicConsumeOptions { exclusive: true, no_ack: true, ..Default::default() };
    channel.basic_consume(queue.into(), "".into(), options, FieldTable::default()).await
}

/// A queue's counts. If it is missing, the channel closes.
pub(crate) async fn inspect(channel: &Channel, queue: &str) -> Result<Queue, BrokerError> {
    let options = QueueDeclareOptions::default().passive();
    (channel.queue_declare(short("queue name", queue)?, options, FieldTable::default()).await)
        .could_not(format_args!("find queue '{queue}'"))
}
