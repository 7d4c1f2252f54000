//! TLS that Busway sets up itself, because sqlx always trusts the system's authorities too and
//! takes no socket from its caller.
//!
//! sqlx reaches the checked stream through a Unix socket that serves one connection of this
//! process. A check on some other connection would prove nothing about this one.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use busway_core::clock::Clock;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, split};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use super::tls::{Pem, Tls};
use super::{Approach, verifier};

/// A length, and the code by which a client asks for TLS.
const ASK_FOR_TLS: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

pub(super) async fn open(
    options: &PgConnectOptions,
    tls: &Tls,
    root: &Pem,
) -> sqlx::Result<Approach> {
    let server = connect(options, tls, root).await?;
    let (folder, private) = folder()?;
    let path = folder.join(format!(".s.PGSQL.{}", options.get_port()));
    let listener = Arc::new(UnixListener::bind(path)?);
    let (accepting, is_private) = (Arc::clone(&listener), private.is_some());
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((client, _)) = accepting.accept().await {
            if is_private || is_this_process(&client) {
                tokio::spawn(carry(client, server));
                return;
            }
        }
    }));
    // The name stays bound while the options are in use, so no other process can take it.
    let options = options.clone().socket(folder).ssl_mode(PgSslMode::Disable);
    Ok(Approach { options, _tunnel: Some(Box::new((task, listener, private))) })
}

async fn connect(
    options: &PgConnectOptions,
    tls: &Tls,
    root: &Pem,
) -> io::Result<impl AsyncRead + AsyncWrite + use<>> {
    let host = options.get_host().trim_matches(['[', ']']);
    let address = (tls.hostaddr.as_deref().unwrap_or(host), options.get_port());
    let mut socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    socket.write_all(&ASK_FOR_TLS).await?;
    match (socket.read_u8().await?, tls.mode) {
        (b'S', _) => {}
        (b'N', PgSslMode::Prefer) => return Ok(Either::Left(socket)),
        _ => return Err(io::Error::other("the server does not offer TLS")),
    }
    let connector = TlsConnector::from(Arc::new(verifier::config(tls, root)?));
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    connector.connect(name, socket).await.map(Either::Right).map_err(|cause| {
        io::Error::other(format!("{cause}; the only authorities trusted are those in {root}"))
    })
}

/// On Linux the socket has an abstract name, so that a read-only file system is no obstacle.
fn folder() -> io::Result<(PathBuf, Option<TempDir>)> {
    if cfg!(target_os = "linux") {
        return Ok((format!("\0busway-{}", Clock::system().new_id()).into(), None));
    }
    let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().permissions(owner_only).tempdir()?;
    Ok((folder.path().to_owned(), Some(folder)))
}

fn is_this_process(client: &UnixStream) -> bool {
    let pid = client.peer_cred().ok().and_then(|peer| peer.pid());
    pid.and_then(|pid| u32::try_from(pid).ok()) == Some(std::process::id())
}

/// Ends as soon as either side does, so a silent server cannot keep the task alive.
async fn carry(mut client: UnixStream, server: impl AsyncRead + AsyncWrite) {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), split(server));
    tokio::select! {
        _ = copy(&mut from_client, &mut to_server) => {}
        _ = copy(&mut from_server, &mut to_client) => {}
    }
}
