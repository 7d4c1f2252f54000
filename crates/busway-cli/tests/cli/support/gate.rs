use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use url::Url;

/// A proxy to a broker that holds all traffic once so many bytes have passed.
pub(crate) struct Gate {
    pub(crate) url: Url,
    bytes_left: Arc<watch::Sender<usize>>,
    connections: JoinHandle<()>,
}

impl Gate {
    pub(crate) async fn new(broker: &Url, bytes: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = broker.socket_addrs(|| None).unwrap()[0];
        let mut url = broker.clone();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();

        let bytes_left = Arc::new(watch::Sender::new(bytes));
        let left = Arc::clone(&bytes_left);
        let connections = tokio::spawn(async move {
            let mut pumps = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let (from_client, to_client) = client.into_split();
                let (from_broker, to_broker) =
                    TcpStream::connect(address).await.unwrap().into_split();
                pumps.spawn(pump(from_client, to_broker, Arc::clone(&left)));
                pumps.spawn(pump(from_broker, to_client, Arc::clone(&left)));
            }
        });
        Self { url, bytes_left, connections }
    }

    pub(crate) async fn shut(&self) {
        let mut left = self.bytes_left.subscribe();
        let shut = left.wait_for(|left| *left == 0);
        tokio::time::timeout(std::time::Duration::from_secs(60), shut).await.unwrap().unwrap();
    }

    pub(crate) fn stall(&self) {
        self.bytes_left.send_replace(0);
    }

    pub(crate) fn open(&self) {
        self.bytes_left.send_replace(usize::MAX);
    }

    /// Ends every connection, and takes no more.
    pub(crate) fn cut(self) {
        self.connections.abort();
    }
}

async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    bytes_left: Arc<watch::Sender<usize>>,
) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(size @ 1..) = from.read(&mut buffer).await {
        bytes_left.subscribe().wait_for(|left| *left > 0).await.unwrap();
        bytes_left.send_modify(|left| *left = left.saturating_sub(size));
        if to.write_all(&buffer[..size]).await.is_err() {
            break;
        }
    }
}
