use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use busway_core::transport::{BrokerError, TlsFiles, standby_runtime};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Connection, ConnectionProperties};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio_rustls::TlsConnector;

use super::address::{Address, invalid};
use super::socket::Socket;
use super::{Intake, Server};
use crate::error::cause;
use crate::rustls::ClientConfig;
use crate::rustls::pki_types::ServerName;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

/// Opens connections, each to the first node that answers.
pub(crate) struct Dialer {
    nodes: Vec<AMQPUri>,
    tls: Option<TlsConnector>,
    name: String,
    first_to_try: AtomicUsize,
    server: Arc<Mutex<Option<Server>>>,
    pub(crate) intake: Arc<Intake>,
}

impl Dialer {
    pub(crate) fn new(
        address: Address,
        own_tls: Option<Arc<ClientConfig>>,
        name: String,
    ) -> Result<Self, BrokerError> {
        let tls = match (&address.nodes[0].scheme, own_tls) {
            (AMQPScheme::AMQPS, Some(config)) => Some(config),
            (AMQPScheme::AMQPS, None) => Some(Arc::new(address.tls.config()?)),
            (AMQPScheme::AMQP, None) if address.tls == TlsFiles::default() => None,
            (AMQPScheme::AMQP, _) => return Err(invalid("TLS settings need amqps://")),
        };
        let (nodes, tls) = (address.nodes, tls.map(Into::into));
        let (first_to_try, server, intake) = Default::default();
        Ok(Self { nodes, tls, name, first_to_try, server, intake })
    }

    /// The node that answered last.
    pub(crate) fn server(&self) -> Option<Server> {
        self.server.lock().clone()
    }

    pub(crate) fn hosts(&self) -> usize {
        self.nodes.len()
    }

    /// The address, without the login.
    pub(crate) fn identity(&self) -> String {
        let node = &self.nodes[0];
        format!("amqp://{}/{}", host(node), node.vhost.replace('/', "%2f"))
    }

    pub(crate) async fn dial(&self, role: &str, heartbeat: u16) -> Result<Connection, BrokerError> {
        let standby = standby_runtime()?;
        let first = self.first_to_try.load(Relaxed);
        let mut failures = Vec::new();
        for index in (first..first + self.nodes.len()).map(|index| index % self.nodes.len()) {
            // Advance first, so that if this call is cancelled the next one tries another node.
            self.first_to_try.store(index + 1, Relaxed);
            let node = &self.nodes[index];
            let patience = node.query.connection_timeout().unwrap_or(CONNECTION_TIMEOUT);
            let attempt = Box::pin(self.dial_node(node.clone(), role, heartbeat, standby));
            let failure = match tokio::time::timeout(patience, attempt).await {
                Ok(Ok(connection)) => {
                    self.first_to_try.store(index, Relaxed);
                    return Ok(connection);
                }
                Ok(Err(error)) => cause(&error),
                Err(_) => format!("no answer within {patience:?}"),
            };
            failures.push(format!("at {}: {failure}", host(node)));
        }
        Err(BrokerError::unavailable(format_args!(
            "could not connect to RabbitMQ {}",
            failures.join("; ")
        )))
    }

    async fn dial_node(
        &self,
        mut node: AMQPUri,
        role: &str,
        heartbeat: u16,
        standby: &Handle,
    ) -> lapin::Result<Connection> {
        let stream = TcpStream::connect((&*node.authority.host, node.authority.port)).await?;
        stream.set_nodelay(true)?;
        // Messages are ours only while heartbeats flow, so neither the socket nor lapin's timers
        // may depend on threads that handlers can block.
        let stream = {
            let _entered = standby.enter();
            TcpStream::from_std(stream.into_std()?)?
        };
        let socket = match &self.tls {
            Some(tls) => {
                let name = ServerName::try_from(node.authority.host.clone());
                let stream = tls.connect(name.map_err(io::Error::other)?, stream).await?;
                Socket::new(stream, &self.server, &self.intake)
            }
            None => Socket::new(stream, &self.server, &self.intake),
        };
        node.query.heartbeat.get_or_insert(heartbeat);
        let name = format!("{} ({role})", self.name);
        let properties = ConnectionProperties::default().with_connection_name(name.into());
        socket.speak_amqp(node, properties, standby).await
    }
}

fn host(node: &AMQPUri) -> String {
    let (host, port) = (&node.authority.host, node.authority.port);
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
