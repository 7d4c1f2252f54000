//! Parses a URL by hand, because no URL parser takes a list of hosts.

use busway_core::transport::BrokerError;
use percent_encoding::percent_decode_str;
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};

use super::address::Address;
use super::connection::Dialer;
use super::parameters::{Parameters, invalid};
use super::settings::{Sentinel, Settings};

#[derive(Default)]
struct Scheme {
    tls: bool,
    sentinel: bool,
    socket: bool,
}

impl Scheme {
    fn parse(text: &str) -> Option<Self> {
        let (text, mut scheme) = (text.to_ascii_lowercase(), Self::default());
        for (place, word) in text.split(['+', '-']).enumerate() {
            match (place, word) {
                (0, "redis" | "valkey") | (1.., "cluster") => {}
                (0, "rediss" | "valkeys") | (1.., "tls" | "ssl") => scheme.tls = true,
                (1.., "sentinel") => scheme.sentinel = true,
                (_, "unix") | (1.., "socket") => scheme.socket = true,
                _ => return None,
            }
        }
        Some(scheme)
    }
}

impl Settings {
    pub(crate) fn from_url(url: &str) -> Result<Self, BrokerError> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let scheme = Scheme::parse(scheme).ok_or_else(|| {
            invalid(
                "its scheme must be redis, rediss, valkey or valkeys, perhaps with +cluster or \
                 +sentinel, or unix",
            )
        })?;
        let (authority, rest) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len())),
            None if scheme.socket => ("", rest),
            None => return Err(invalid("put `://` after its scheme")),
        };
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let waiver = (fragment == "insecure").then_some("#insecure");
        // Otherwise the start of a password would be taken for a host, and shown in errors.
        let has_stray_fragment = !fragment.is_empty() && waiver.is_none() && !scheme.sentinel;
        if rest.contains('@') || fragment.contains(['@', '&']) || has_stray_fragment {
            return Err(invalid("percent-encode each `@`, `/`, `?` and `#` in its values"));
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut parameters = Parameters::parse(query);

        let (mut service, mut database) = (None, path.trim_matches('/'));
        if scheme.sentinel {
            // Some clients name the primary in a parameter or the fragment, and not in the path.
            let named = Some(fragment).filter(|name| !name.is_empty() && waiver.is_none());
            service = parameters.take(&["sentinelmasterid", "master_name"]);
            service = service.or(named.map(Into::into));
            if service.is_none() {
                let (name, number) = database.split_once('/').unwrap_or((database, ""));
                (service, database) = (Some(name.to_owned()), number);
            }
            if service.as_deref() == Some("") {
                return Err(invalid("name the primary after the hosts, as in `/mymaster`"));
            }
        }

        let infos = match scheme.socket {
            true => vec![socket(login, hosts, path)?],
            false => servers(login, hosts, database, if scheme.sentinel { 26379 } else { 6379 })?,
        };
        let seeds = infos.iter().map(|info| Address::of(info.addr())).collect();
        let info = infos.into_iter().next().ok_or_else(|| invalid("it has no host"))?;
        let login = parameters.login(info.redis_settings().clone())?;

        let tls = parameters.tls(scheme.tls, waiver)?;
        if scheme.socket && (tls.is_some() || scheme.sentinel) {
            return Err(invalid("a Unix socket takes neither TLS nor Sentinel"));
        }
        let sentinel = service.map(|service| {
            let info = info.clone().set_redis_settings(parameters.sentinel_login());
            Sentinel { service, dialer: Dialer::new(info, tls.clone()) }
        });
        let dialer = Dialer::new(info.set_redis_settings(login), tls);
        Ok(Self { seeds, dialer, sentinel, options: parameters.finish()? })
    }
}

fn servers(
    login: &str,
    hosts: &str,
    database: &str,
    usual_port: u16,
) -> Result<Vec<ConnectionInfo>, BrokerError> {
    if hosts.is_empty() {
        return Err(invalid("it has no host; a socket's URL is like unix:///run/redis.sock"));
    }
    let parse = |host: &str| {
        let has_port = !host.ends_with(']') && host.contains(':');
        let port = if has_port { String::new() } else { format!(":{usual_port}") };
        format!("redis://{login}@{host}{port}/{database}").into_connection_info()
    };
    let infos = hosts.split(',').map(parse).collect::<Result<_, _>>();
    infos.map_err(|_| invalid("check its hosts, ports and database number"))
}

fn socket(login: &str, host: &str, path: &str) -> Result<ConnectionInfo, BrokerError> {
    let wrong = || invalid("a socket's URL has its whole path, as in unix:///run/redis.sock");
    if !matches!(host, "" | "localhost") || path.len() < 2 || !path.starts_with('/') {
        return Err(wrong());
    }
    let address =
        ConnectionAddr::Unix(percent_decode_str(path).decode_utf8_lossy().as_ref().into());
    let info = format!("redis://{login}@localhost").into_connection_info().map_err(|_| wrong())?;
    Ok(info.set_addr(address))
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
            ("valkey://a?db=2&socket_timeout=5&family=0", "redis://a:6379/2?prefix=busway"),
            ("redis://a?ssl=False&ssl_cert_reqs=none", "redis://a:6379/0?prefix=busway"),
            ("redis-sentinel://a/4#main", "redis+sentinel://a:26379/main/4?prefix=busway"),
            ("unix:///run/a%20b.sock?db=1", "redis:///run/a b.sock/1?prefix=busway"),
            ("redis+socket://:secret@/r.sock?virtual_host=2", "redis:///r.sock/2?prefix=busway"),
        ] {
            assert_eq!(Settings::from_url(url).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_bad_url_is_refused_with_its_fix_and_without_its_password() {
        for (url, fix) in [
            ("secret", "scheme"),
            ("redis://secret:1/secret@a", "percent-encode"),
            ("redis://secret:1#secret@a", "percent-encode"),
            ("redis://a?password=a#secret", "percent-encode"),
            ("redis://:secret@a:port", "ports"),
            ("redis://:secret@a?replicas=all", "count"),
            ("redis://:secret@a?cacertfile=ca.pem", "with rediss"),
            ("redis://:secret@a?ssl_cert_reqs=CERT_REQUIRED", "ssl_cert_reqs asks for TLS"),
            ("rediss://:secret@a?ssl=false", "`ssl` must be true"),
            ("rediss://:secret@a?certfile=me.pem", "together"),
            ("redis://:secret@a?prefx=shop", "\"prefx\""),
            ("redis:///run/redis.sock", "unix:///run"),
            ("unix://run/redis.sock", "whole path"),
            ("unix:///run/redis.sock?tls=true", "neither TLS"),
            ("redis+sentinel://:secret@a", "name the primary"),
            ("redis+sentinel://a/main?sentinel_password=a&secret", "unknown parameter"),
        ] {
            let error = Settings::from_url(url).err().unwrap().to_string();
            assert!(error.contains(fix) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
