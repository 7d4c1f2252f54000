//! One socket to one server.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use busway_core::transport::BrokerError;
use redis::aio::MultiplexedConnection;
use redis::io::tcp::socket2::{SockRef, TcpKeepalive};
use redis::{
    AsyncConnectionConfig, Cmd, ConnectionInfo, Pipeline, ProtocolVersion, PushInfo, PushKind,
    RedisResult, Value,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::address::Address;
use super::reply::{self, Reply};
use super::seal::Sealing;
use super::tls::Tls;

/// Keeps an idle connection known to the load balancers and NAT gateways on its way.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(30));

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// Raised once connections are known to be closed, or to lead to the wrong server.
#[derive(Clone, Default)]
pub(super) struct Stale(Arc<AtomicBool>);

impl Stale {
    pub(super) fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a connection hears without asking.
pub(super) enum Heard<'a> {
    Message {
        channel: &'a str,
        text: &'a str,
    },
    /// The connection has closed.
    End,
}

/// Opens connections with one login.
pub(super) struct Dialer {
    info: ConnectionInfo,
    tls: Option<Tls>,
}

impl Dialer {
    pub(super) fn new(info: ConnectionInfo, tls: Option<Tls>) -> Self {
        // Under RESP3, redis-rs passes on a channel's messages and tells of a closed connection.
        let login = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        Self { info: info.set_redis_settings(login), tls }
    }

    pub(super) fn database(&self) -> i64 {
        self.info.redis_settings().db()
    }

    pub(super) async fn dial(
        &self,
        address: &Address,
        stale: Stale,
        on_heard: impl Fn(Heard<'_>) + Send + Sync + 'static,
    ) -> Result<Connection, BrokerError> {
        let closed = stale.clone();
        let on_push = move |push: PushInfo| {
            match (push.kind, &push.data[..]) {
                (PushKind::Disconnection, _) => {
                    closed.raise();
                    on_heard(Heard::End);
                }
                (PushKind::Message, [Value::BulkString(channel), Value::BulkString(text)]) => {
                    let [channel, text] = [channel, text].map(|it| String::from_utf8_lossy(it));
                    on_heard(Heard::Message { channel: &channel, text: &text });
                }
                _ => {}
            }
            Ok::<_, Infallible>(())
        };
        // The core puts the deadlines on calls.
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None)
            .set_push_sender(on_push);

        let (inner, driver) = within_timeout(address, async {
            self.open(address, config).await.map_err(|cause| {
                let hung_up = cause.is_connection_dropped() && !cause.is_connection_refusal();
                let hint = match self.tls {
                    None if hung_up && address.port != 0 => "; if it expects TLS, use rediss://",
                    _ => "",
                };
                // A server without HELLO echoes its arguments, so hide the password.
                let cause = match self.info.redis_settings().password() {
                    Some(password) if !password.is_empty() => {
                        cause.to_string().replace(password, "***")
                    }
                    _ if cause.to_string().contains("NOAUTH") => {
                        "it needs a password, as in redis://:PASSWORD@host".to_owned()
                    }
                    _ => cause.to_string(),
                };
                reply::unreachable(address, cause + hint)
            })
        })
        .await?;
        Ok(Connection { address: address.clone(), stale, inner, _driver: driver })
    }

    async fn open(&self, address: &Address, config: AsyncConnectionConfig) -> RedisResult<Opened> {
        #[cfg(unix)]
        if let redis::ConnectionAddr::Unix(path) = self.info.addr() {
            return self.log_in(tokio::net::UnixStream::connect(path).await?, config).await;
        }
        let socket = TcpStream::connect((address.host.as_str(), address.port)).await?;
        socket.set_nodelay(true)?;
        SockRef::from(&socket).set_tcp_keepalive(&KEEPALIVE)?;
        let Some(tls) = &self.tls else { return self.log_in(socket, config).await };
        self.log_in(tls.secure(&address.host, socket).await?, config).await
    }

    async fn log_in(
        &self,
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        config: AsyncConnectionConfig,
    ) -> RedisResult<Opened> {
        let (login, socket) = (self.info.redis_settings(), Sealing::new(socket));
        let (connection, driver) =
            MultiplexedConnection::new_with_config(login, socket, config).await?;
        Ok((connection, AbortOnDropHandle::new(tokio::spawn(driver))))
    }
}

/// A connection, and the task that drives it.
type Opened = (MultiplexedConnection, AbortOnDropHandle<()>);

/// Puts a timeout on a step of connecting, since the core sets none on the first connection.
pub(super) async fn within_timeout<T>(
    address: &Address,
    step: impl Future<Output = Result<T, BrokerError>>,
) -> Result<T, BrokerError> {
    tokio::time::timeout(CONNECT_TIMEOUT, step).await.unwrap_or_else(|_| {
        Err(reply::unreachable(address, format_args!("no answer in {CONNECT_TIMEOUT:?}")))
    })
}

/// An open connection. Dropping it closes the socket, and so ends a blocked read.
pub(crate) struct Connection {
    pub(crate) address: Address,
    stale: Stale,
    inner: MultiplexedConnection,
    _driver: AbortOnDropHandle<()>,
}

impl Connection {
    pub(crate) fn is_stale(&self) -> bool {
        self.stale.is_raised()
    }

    pub(crate) async fn call(&self, command: &Cmd) -> Reply {
        let value = self.inner.clone().send_packed_command(command).await;
        self.judge(value.map_err(|cause| self.broken(&cause))?)
    }

    /// Returns each command's reply, which may be a server error that `judge` has yet to convert.
    pub(super) async fn exchange(&self, pipeline: &Pipeline) -> Result<Vec<Value>, BrokerError> {
        let values = self.inner.clone().send_packed_commands(pipeline, 0, pipeline.len()).await;
        values.map_err(|cause| self.broken(&cause))
    }

    pub(super) fn judge(&self, value: Value) -> Reply {
        let Value::ServerError(error) = value else { return Ok(value) };
        if reply::means_wrong_server(&error) {
            self.stale.raise();
        }
        Err(reply::turned_down(&self.address, &error))
    }

    fn broken(&self, cause: &redis::RedisError) -> BrokerError {
        self.stale.raise();
        let address = &self.address;
        BrokerError::unknown(format_args!("lost the connection to Redis at {address}: {cause}"))
    }
}
