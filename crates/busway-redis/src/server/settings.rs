//! What a URL, or the application's client, says about the servers.

use std::fmt::{self, Display};

use busway_core::transport::{BrokerError, TlsFiles};
use redis::{Client, ConnectionAddr};

use super::address::Address;
use super::connection::Dialer;
use super::tls::Tls;
use crate::RedisOptions;

pub(crate) struct Settings {
    pub(super) seeds: Vec<Address>,
    pub(super) dialer: Dialer,
    /// Present if the seeds are sentinels.
    pub(super) sentinel: Option<Sentinel>,
    pub(super) options: RedisOptions,
}

pub(super) struct Sentinel {
    pub(super) service: String,
    pub(super) dialer: Dialer,
}

impl Settings {
    pub(crate) fn from_client(client: &Client, options: RedisOptions) -> Result<Self, BrokerError> {
        let info = client.get_connection_info().clone();
        let tls = match info.addr() {
            ConnectionAddr::TcpTls { insecure: false, tls_params: None, .. } => {
                Some(Tls::new(&TlsFiles::default(), None)?)
            }
            ConnectionAddr::TcpTls { .. } => {
                return Err(BrokerError::refused(
                    "redis-rs does not share a client's own TLS settings: connect by a \
                     `rediss://` URL, with `cacertfile`, `certfile` and `keyfile` as needed",
                ));
            }
            _ => None,
        };
        let seeds = vec![Address::of(info.addr())];
        Ok(Self { seeds, dialer: Dialer::new(info, tls), sentinel: None, options })
    }
}

/// The servers, database and prefix, with no login.
impl Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.seeds.iter().map(Address::to_string).collect();
        match &self.sentinel {
            Some(sentinel) => {
                write!(f, "redis+sentinel://{}/{}", hosts.join(","), sentinel.service)
            }
            None => write!(f, "redis://{}", hosts.join(",")),
        }?;
        write!(f, "/{}?prefix={}", self.dialer.database(), self.options.prefix)
    }
}
