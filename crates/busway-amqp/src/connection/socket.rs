//! Hands lapin a stream of our own, so that each frame is mended before lapin parses it.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use async_rs::traits::Reactor;
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use futures_util::{AsyncRead, AsyncWrite, Stream};
use lapin::uri::AMQPUri;
use lapin::{AsyncTcpStream, Connection, ConnectionProperties};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::Server;
use super::intake::{Intake, Meter};
use super::mend::mend_frame;

const READ_BYTES: usize = 64 << 10;

pub(super) trait Duplex:
    tokio::io::AsyncRead + tokio::io::AsyncWrite + Send + 'static
{
}

impl<S: tokio::io::AsyncRead + tokio::io::AsyncWrite + Send + 'static> Duplex for S {}

pub(super) struct Socket {
    stream: Pin<Box<dyn Duplex>>,
    received: Vec<u8>,
    /// How much of `received` lapin has read.
    passed: usize,
    /// How much of `received` is whole frames, and mended.
    mended: usize,
    /// Where to record the server's name and version. It is taken when the first frame arrives.
    server: Option<Arc<Mutex<Option<Server>>>>,
    meter: Meter,
}

impl Socket {
    pub(super) fn new(
        stream: impl Duplex,
        server: &Arc<Mutex<Option<Server>>>,
        intake: &Arc<Intake>,
    ) -> Self {
        let (server, meter) = (Some(Arc::clone(server)), Meter::new(intake));
        Self { stream: Box::pin(stream), received: Vec::new(), passed: 0, mended: 0, server, meter }
    }

    pub(super) async fn speak_amqp(
        self,
        node: AMQPUri,
        properties: ConnectionProperties,
        runtime: &Handle,
    ) -> lapin::Result<Connection> {
        let tokio = Tokio::default().with_handle(runtime.clone());
        let runtime = Runtime::new(RuntimeParts::new(tokio.clone(), Timers(tokio)));
        let socket = Mutex::new(Some(self));
        let connect = async move |_, _| {
            let socket =
                socket.lock().take().ok_or(io::Error::from(io::ErrorKind::NotConnected))?;
            Ok(AsyncTcpStream::Plain(socket))
        };
        Connection::connector(node, runtime, connect, properties).await
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, received, passed, mended, server, meter } = self.get_mut();
        while passed == mended {
            received.drain(..*mended);
            (*passed, *mended) = (0, 0);
            received.reserve(READ_BYTES);
            if ready!(tokio_util::io::poll_read_buf(stream.as_mut(), cx, received))? == 0 {
                return Poll::Ready(Ok(0));
            }
            while let Some(end) = mend_frame(received, *mended)? {
                if let Some(server) = server.take() {
                    *server.lock() = Server::from_greeting(&received[..end]);
                }
                *mended = end;
            }
        }
        let count = io::Read::read(&mut &received[*passed..*mended], out)?;
        *passed += count;
        meter.count(count);
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_flush(cx)
    }

    // Dropping closes the socket. Waiting here for a silent peer would block lapin's thread.
    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// lapin takes the type of its stream from a reactor, of which it then uses only the timers.
#[derive(Clone, Debug)]
struct Timers(Tokio);

impl Reactor for Timers {
    type TcpStream = Socket;
    type Sleep = tokio::time::Sleep;

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.0.sleep(duration)
    }

    fn interval(&self, period: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(period)
    }

    fn register<H>(
        &self,
        _: H,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        Err::<Socket, _>(io::ErrorKind::Unsupported.into())
    }

    fn tcp_connect_addr(
        &self,
        _: SocketAddr,
    ) -> impl Future<Output = io::Result<Socket>> + Send + 'static {
        std::future::ready(Err(io::ErrorKind::Unsupported.into()))
    }
}
