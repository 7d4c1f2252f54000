//! TLS, which always verifies the server.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{BrokerError, TlsFiles};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::Error;
use tokio_rustls::rustls::pki_types::ServerName;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Tls {
    connector: TlsConnector,
    /// The part of the URL that asks for fewer checks. It only explains a check that fails.
    waiver: Option<&'static str>,
}

impl Tls {
    pub(super) fn new(files: &TlsFiles, waiver: Option<&'static str>) -> Result<Self, BrokerError> {
        Ok(Self { connector: Arc::new(files.config()?).into(), waiver })
    }

    pub(super) async fn secure(
        &self,
        host: &str,
        socket: TcpStream,
    ) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        // A server that expects plain text waits for the rest of what it takes for a command.
        let silent = |_| io::Error::other("no answer to TLS: is this the port for `rediss://`?");
        let handshake =
            tokio::time::timeout(HANDSHAKE_TIMEOUT, self.connector.connect(name, socket));
        handshake.await.map_err(silent)?.map_err(|error| {
            match (error.get_ref().and_then(|cause| cause.downcast_ref()), self.waiver) {
                (Some(Error::InvalidCertificate(_)), Some(waiver)) => io::Error::other(format!(
                    "{error}; the URL's `{waiver}` asks to overlook that, but Busway always \
                     verifies the server: name its authority with `cacertfile=`, and use the host \
                     name that its certificate has"
                )),
                _ => error,
            }
        })
    }
}
