//! What a URL, or the application's client, says about the servers.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;

use busway_core::transport::{BrokerError, TlsFiles};
use redis::{Client, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo};
use tokio_rustls::TlsConnector;

use super::address::Address;
use super::connection::Dialer;
use crate::RedisOptions;

const SCHEMES: &str =
    "redis, rediss, redis+cluster, rediss+cluster, redis+sentinel, rediss+sentinel";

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
                Some(connector(&TlsFiles::default())?)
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

    /// The URL is cut up here because no URL parser takes a list of hosts.
    pub(crate) fn from_url(url: &str) -> Result<Self, BrokerError> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        if !SCHEMES.split(", ").any(|known| known == scheme) {
            return Err(invalid(format_args!("its scheme must be one of {SCHEMES}")));
        }
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // Otherwise the start of a password would be taken for a host, and shown in errors.
        if rest.contains(['@', '#']) {
            return Err(invalid("percent-encode each `@`, `/`, `?` and `#` in its values"));
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let path = path.trim_matches('/');
        let mut parameters = Parameters::parse(query);

        let by_sentinel = scheme.ends_with("+sentinel");
        let (service, database) =
            if by_sentinel { path.split_once('/').unwrap_or((path, "")) } else { ("", path) };
        if by_sentinel && service.is_empty() {
            return Err(invalid("name the primary after the hosts, as in `/mymaster`"));
        }

        let parse = |host: &str| {
            let has_port = !host.ends_with(']') && host.contains(':');
            let port = if by_sentinel && !has_port { ":26379" } else { "" };
            format!("redis://{login}@{host}{port}/{database}").into_connection_info()
        };
        let infos = hosts.split(',').map(parse).collect::<Result<Vec<_>, _>>();
        let infos = infos.map_err(|_| invalid("check its hosts, ports and database number"))?;
        let seeds = infos.iter().map(|info| Address::of(info.addr())).collect();
        let info = infos.into_iter().next().ok_or_else(|| invalid("it has no host"))?;

        let tls = scheme.starts_with("rediss").then(|| parameters.tls()).transpose()?;
        let sentinel = by_sentinel.then(|| Sentinel {
            service: service.to_owned(),
            dialer: Dialer::new(
                info.clone().set_redis_settings(parameters.sentinel_login()),
                tls.clone(),
            ),
        });
        Ok(Self { seeds, dialer: Dialer::new(info, tls), sentinel, options: parameters.finish()? })
    }
}

fn connector(files: &TlsFiles) -> Result<TlsConnector, BrokerError> {
    Ok(Arc::new(files.config()?).into())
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

/// The parameters of a URL that have not been used yet.
struct Parameters(HashMap<String, String>);

impl Parameters {
    fn parse(query: &str) -> Self {
        Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    fn tls(&mut self) -> Result<TlsConnector, BrokerError> {
        let mut file = |name| self.0.remove(name).map(PathBuf::from);
        let (authorities, certificate, key) =
            (file("cacertfile"), file("certfile"), file("keyfile"));
        connector(&TlsFiles { authorities, certificate, key })
    }

    fn sentinel_login(&mut self) -> RedisConnectionInfo {
        let mut login = RedisConnectionInfo::default();
        if let Some(username) = self.0.remove("sentinel_username") {
            login = login.set_username(username);
        }
        if let Some(password) = self.0.remove("sentinel_password") {
            login = login.set_password(password);
        }
        login
    }

    fn finish(mut self) -> Result<RedisOptions, BrokerError> {
        let mut options = RedisOptions::new();
        if let Some(prefix) = self.0.remove("prefix") {
            options = options.prefix(prefix);
        }
        if let Some(replicas) = self.0.remove("replicas") {
            let replicas = replicas.parse().map_err(|_| invalid("`replicas` must be a count"))?;
            options = options.replicas(replicas);
        }
        // Other clients of the same URL may need it. Busway always speaks RESP3.
        self.0.remove("protocol");
        // What is left is not named, since it may be the tail of a password that holds a `&`.
        if !self.0.is_empty() {
            return Err(invalid(
                "it has an unknown parameter; there are `prefix` and `replicas`, with rediss \
                 `cacertfile`, `certfile` and `keyfile`, and with Sentinel `sentinel_username` \
                 and `sentinel_password`",
            ));
        }
        Ok(options)
    }
}

fn invalid(fix: impl Display) -> BrokerError {
    BrokerError::refused(format_args!("the Redis URL is not valid: {fix}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_url_names_its_servers() {
        for (url, shown) in [
            ("redis://a", "redis://a:6379/0?prefix=busway"),
            ("redis://u:secret@[::1]:7/3?prefix=x", "redis://[::1]:7/3?prefix=x"),
            ("redis+cluster://:se,c@ret@a:1,b", "redis://a:1,b:6379/0?prefix=busway"),
            (
                "redis+sentinel://a,b:2/main/4?sentinel_password=secret",
                "redis+sentinel://a:26379,b:2/main/4?prefix=busway",
            ),
        ] {
            assert_eq!(Settings::from_url(url).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_bad_url_is_refused_with_its_fix_and_without_its_password() {
        for (url, fix) in [
            ("secret", "scheme"),
            ("redis://secret:1/secret@a", "percent-encode"),
            ("redis://:secret@a:port", "ports"),
            ("redis://:secret@a?replicas=all", "count"),
            ("redis://:secret@a?cacertfile=ca.pem", "with rediss"),
            ("rediss://:secret@a?certfile=me.pem", "together"),
            ("redis+sentinel://:secret@a", "name the primary"),
            ("redis+sentinel://a/main?sentinel_password=a&secret", "unknown parameter"),
        ] {
            let error = Settings::from_url(url).err().unwrap().to_string();
            assert!(error.contains(fix) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
