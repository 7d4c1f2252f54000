//! The parameters of a URL: Busway's own, and those that hosts and other clients put there.

use std::fmt::Display;
use std::path::PathBuf;

use busway_core::transport::{BrokerError, TlsFiles};
use redis::RedisConnectionInfo;

use super::tls::Tls;
use crate::RedisOptions;

/// These tune another client's sockets, pool or protocol, and protect nothing.
const IGNORED: &str = "protocol family name client_name clientname connection_name lib_name \
    lib_version encoding decode_responses timeout socket_timeout socket_connect_timeout \
    socket_keepalive connect_timeout connecttimeout dial_timeout read_timeout write_timeout \
    retry_on_timeout max_retries maxretriesperrequest min_retry_backoff max_retry_backoff \
    max_redirects health_check_interval max_connections pool_size pool_timeout pool_fifo \
    min_idle_conns max_idle_conns max_active_conns conn_max_idle_time conn_max_lifetime";

/// Each parameter by which a client can ask for checks on the server's certificate, with the values
/// that ask for all of them.
const CHECKS: [(&str, &[&str]); 7] = [
    ("ssl_cert_reqs", &["required", "cert_required", "2"]),
    ("ssl_check_hostname", YES),
    ("rejectunauthorized", YES),
    ("verifypeer", &["full"]),
    ("ssl_verify", YES),
    ("skip_verify", NO),
    ("insecure", NO),
];
const YES: &[&str] = &["true", "yes", "on", "1"];
const NO: &[&str] = &["false", "no", "off", "0"];

/// The parameters that have not been used yet, with their names in lower case.
pub(super) struct Parameters {
    unused: Vec<(String, String)>,
    /// If so, errors name no parameter, since it may be the rest of an unescaped password.
    has_password: bool,
}

impl Parameters {
    pub(super) fn parse(query: &str) -> Self {
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        let unused: Vec<_> =
            pairs.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
        Self { has_password: unused.iter().any(|(name, _)| name.contains("pass")), unused }
    }

    /// The last value under any of these names.
    pub(super) fn take(&mut self, names: &[&str]) -> Option<String> {
        let taken = self.unused.extract_if(.., |(name, _)| names.contains(&name.as_str()));
        taken.last().map(|(_, value)| value)
    }

    /// The login and database of the URL's other parts, with what the parameters change.
    pub(super) fn login(
        &mut self,
        login: RedisConnectionInfo,
    ) -> Result<RedisConnectionInfo, BrokerError> {
        let login = self.with_user(login, &["username", "user"], &["password", "pass"]);
        let Some(database) = self.take(&["db", "database", "virtual_host"]) else {
            return Ok(login);
        };
        Ok(login.set_db(database.parse().map_err(|_| invalid("`db` must be a number"))?))
    }

    pub(super) fn sentinel_login(&mut self) -> RedisConnectionInfo {
        let nobody = RedisConnectionInfo::default();
        self.with_user(nobody, &["sentinel_username"], &["sentinel_password"])
    }

    fn with_user(
        &mut self,
        mut login: RedisConnectionInfo,
        username: &[&str],
        password: &[&str],
    ) -> RedisConnectionInfo {
        if let Some(username) = self.take(username) {
            login = login.set_username(username);
        }
        if let Some(password) = self.take(password) {
            login = login.set_password(password);
        }
        login
    }

    /// `waiver` is how the rest of the URL asks for fewer checks, if it does.
    pub(super) fn tls(
        &mut self,
        by_scheme: bool,
        mut waiver: Option<&'static str>,
    ) -> Result<Option<Tls>, BrokerError> {
        let is_among = |value: &str, words: &[&str]| words.contains(&&*value.to_lowercase());
        let is_on = match self.take(&["ssl", "tls"]) {
            None => by_scheme,
            Some(value) if is_among(&value, YES) => true,
            Some(value) if is_among(&value, NO) && !by_scheme => false,
            Some(_) => return Err(invalid("`ssl` must be true, or false with `redis://`")),
        };
        let mut file = |names: &[&str]| self.take(names).map(PathBuf::from);
        let files = TlsFiles {
            authorities: file(&["cacertfile", "ssl_ca_certs"]),
            certificate: file(&["certfile", "ssl_certfile"]),
            key: file(&["keyfile", "ssl_keyfile"]),
        };
        let mut demand = (files != TlsFiles::default()).then_some("a certificate file");
        for (name, strict) in CHECKS {
            match self.take(&[name]) {
                Some(value) if is_among(&value, strict) => demand = Some(name),
                Some(_) => waiver = Some(name),
                None => {}
            }
        }
        match demand {
            _ if is_on => Tls::new(&files, waiver).map(Some),
            Some(demand) => {
                Err(invalid(format_args!("{demand} asks for TLS, so begin it with rediss://")))
            }
            None => Ok(None),
        }
    }

    pub(super) fn finish(mut self) -> Result<RedisOptions, BrokerError> {
        let mut options = RedisOptions::new();
        if let Some(prefix) = self.take(&["prefix"]) {
            options = options.prefix(prefix);
        }
        if let Some(replicas) = self.take(&["replicas"]) {
            let replicas = replicas.parse().map_err(|_| invalid("`replicas` must be a count"))?;
            options = options.replicas(replicas);
        }
        self.take(&Vec::from_iter(IGNORED.split(' ')));
        let Some((name, _)) = self.unused.first() else { return Ok(options) };
        let name = if self.has_password { String::new() } else { format!(", {name:?}") };
        Err(invalid(format_args!(
            "it has an unknown parameter{name}; Busway's own are `prefix` and `replicas`, with \
             rediss `cacertfile`, `certfile` and `keyfile`, and with Sentinel `sentinel_username` \
             and `sentinel_password`"
        )))
    }
}

pub(super) fn invalid(fix: impl Display) -> BrokerError {
    BrokerError::refused(format_args!("the Redis URL is not valid: {fix}"))
}
