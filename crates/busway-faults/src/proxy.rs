use std::fmt;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

/// A loopback port that passes bytes to a broker and back, until it is told to misbehave.
pub struct Proxy {
    url: Url,
    state: watch::Sender<State>,
    _serving: AbortOnDropHandle<()>,
}

/// Connections are numbered from 0 as they arrive, so one bound picks out the open ones or all.
#[derive(Default)]
struct State {
    arrivals: u64,
    cut_below: u64,
    stalled_below: u64,
    delay: Duration,
}

impl Proxy {
    /// Stands in front of the one host of `url`.
    pub async fn to(url: &str) -> Result<Self> {
        let unfit =
            "the proxy needs an amqp://, nats://, redis:// or postgres:// URL with one host";
        let mut url = Url::parse(url).context(unfit)?;
        let usual_port = match url.scheme() {
            "amqp" => 5672,
            "nats" => 4222,
            "redis" => 6379,
            "postgres" | "postgresql" => 5432,
            _ => return Err(anyhow!(unfit)),
        };
        let host = url.host_str().filter(|host| !host.contains(',')).context(unfit)?;
        let broker = format!("{host}:{}", url.port().unwrap_or(usual_port));

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        url.set_host(Some("127.0.0.1"))?;
        url.set_port(Some(listener.local_addr()?.port())).map_err(|()| anyhow!(unfit))?;
        let state = watch::Sender::default();
        let serving = tokio::spawn(serve(listener, broker, state.clone()));
        Ok(Self { url, state, _serving: AbortOnDropHandle::new(serving) })
    }

    /// The broker's URL, by way of this proxy.
    pub fn url(&self) -> String {
        self.url.to_string()
    }

    /// How many connections have arrived so far.
    pub fn arrivals(&self) -> u64 {
        self.state.borrow().arrivals
    }

    /// Closes the open connections, and drops what was on its way.
    pub fn cut(&self) {
        self.state.send_modify(|state| state.cut_below = state.arrivals);
    }

    /// Closes the open connections, and each new one as it arrives.
    pub fn cut_all(&self) {
        self.state.send_modify(|state| state.cut_below = u64::MAX);
    }

    /// Passes nothing more on the open connections, not even a close. New ones work.
    pub fn stall(&self) {
        self.state.send_modify(|state| state.stalled_below = state.arrivals);
    }

    /// Passes nothing more on any connection, open or new.
    pub fn stall_all(&self) {
        self.state.send_modify(|state| state.stalled_below = u64::MAX);
    }

    /// Holds each read back for this long.
    pub fn delay(&self, delay: Duration) {
        self.state.send_modify(|state| state.delay = delay);
    }

    /// Ends every fault. What a stalled connection held back arrives late.
    pub fn mend(&self) {
        self.state.send_modify(|state| {
            let (arrivals, cut_below) = (state.arrivals, state.cut_below.min(state.arrivals));
            *state = State { arrivals, cut_below, ..State::default() };
        });
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("port", &self.url.port()).finish_non_exhaustive()
    }
}

async fn serve(listener: TcpListener, broker: String, state: watch::Sender<State>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let number = state.borrow().arrivals;
        state.send_modify(|state| state.arrivals += 1);
        let (broker, mut cut, state) = (broker.clone(), state.subscribe(), state.subscribe());
        connections.spawn(async move {
            tokio::select! {
                biased;
                _ = async { cut.wait_for(|state| number < state.cut_below).await.map(drop) } => {}
                _ = carry(client, &broker, number, state) => {}
            }
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn carry(
    mut client: TcpStream,
    broker: &str,
    number: u64,
    state: watch::Receiver<State>,
) -> Result<()> {
    let mut broker = TcpStream::connect(broker).await?;
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let ((from_client, to_client), (from_broker, to_broker)) = (client.split(), broker.split());
    tokio::select! {
        ended = pump(from_client, to_broker, number, state.clone()) => ended,
        ended = pump(from_broker, to_client, number, state) => ended,
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    number: u64,
    mut state: watch::Receiver<State>,
) -> Result<()> {
    let mut buffer = vec![0; 128 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        let delay = state.wait_for(|state| number >= state.stalled_below).await?.delay;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        match read? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}
