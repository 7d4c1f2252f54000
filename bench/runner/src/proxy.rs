//! A loopback proxy that makes a broker seem far away.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use url::Url;

const CHUNK_BYTES: usize = 64 * 1024;
const CHUNKS_IN_FLIGHT: usize = 4096;

pub struct Proxy {
    pub url: String,
    acceptor: JoinHandle<io::Result<()>>,
}

impl Proxy {
    pub async fn open(broker_url: &str, round_trip: Duration) -> Result<Self> {
        let mut url = Url::parse(broker_url)?;
        let broker = url.socket_addrs(|| None)?[0];
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        url.set_port(Some(listener.local_addr()?.port())).map_err(|()| anyhow!("no host"))?;
        Ok(Self {
            url: url.into(),
            acceptor: tokio::spawn(accept(listener, broker, round_trip / 2)),
        })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

async fn accept(listener: TcpListener, broker: SocketAddr, delay: Duration) -> io::Result<()> {
    loop {
        let client = listener.accept().await?.0.into_std()?;
        client.set_nonblocking(false)?;
        let server = TcpStream::connect(broker)?;
        relay(client.try_clone()?, server.try_clone()?, delay)?;
        relay(server, client, delay)?;
    }
}

// Threads, because Tokio's timers round up to the next millisecond.
fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, in_flight) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
    thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    });
    Ok(())
}
