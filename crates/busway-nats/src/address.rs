//! Reads a URL. Its errors quote no part that may belong to a password.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use busway_core::transport::{BrokerError, TlsFiles};
use percent_encoding::percent_decode_str;

/// What a `nats://` or `tls://` URL says.
#[derive(Default)]
pub(crate) struct Address {
    pub(crate) hosts: Vec<ServerAddr>,
    pub(crate) prefix: String,
    pub(crate) replicas: Option<u8>,
    /// A user and a password, or a token alone.
    login: Option<(String, Option<String>)>,
    creds: Option<PathBuf>,
    requires_tls: bool,
    tls: TlsFiles,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, BrokerError> {
        let Some((scheme @ ("nats" | "tls"), rest)) = url.split_once("://") else {
            return Err(invalid("it must start with `nats://` or `tls://`"));
        };
        let (authority, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut address = Self { prefix: "busway".into(), ..Self::default() };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            // An `@` after the `?` suggests that the `?` is part of a password.
            let shown = if query.contains('@') { "..." } else { name };
            address.set(name, decode(value)?, shown)?;
        }
        address.requires_tls = scheme == "tls" || address.tls != TlsFiles::default();

        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        if login.contains("://") {
            return Err(invalid("give the login once, before the first host"));
        }
        address.login = match login.split_once(':') {
            Some((user, password)) => Some((decode(user)?, Some(decode(password)?))),
            None if login.is_empty() => None,
            None => Some((decode(login)?, None)),
        };
        for host in hosts.split(',') {
            // Other NATS clients repeat the scheme before each host.
            let host = host.strip_prefix(&format!("{scheme}://")).unwrap_or(host);
            let host = host.trim_end_matches('/');
            let parsed = format!("nats://{host}").parse().ok();
            let parsed = parsed.filter(|_| !host.is_empty() && !host.contains(['/', '#']));
            address.hosts.push(parsed.ok_or_else(|| {
                invalid("each host must be `name` or `name:port`, with no path after it")
            })?);
        }
        Ok(address)
    }

    fn set(&mut self, name: &str, value: String, shown: &str) -> Result<(), BrokerError> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        match name {
            "cacertfile" => self.tls.authorities = Some(value.into()),
            "certfile" => self.tls.certificate = Some(value.into()),
            "keyfile" => self.tls.key = Some(value.into()),
            "creds" => self.creds = Some(value.into()),
            "prefix" if (1..=64).contains(&value.len()) && value.bytes().all(is_plain) => {
                self.prefix = value;
            }
            "prefix" => return Err(invalid("`prefix` takes 1 to 64 letters, digits and hyphens")),
            "replicas" => match value.parse() {
                Ok(count @ 1..=5) => self.replicas = Some(count),
                _ => return Err(invalid("`replicas` must be a number from 1 to 5")),
            },
            _ => {
                return Err(invalid(&format!(
                    "`{shown}` is not one of the parameters `prefix`, `replicas`, `creds`, \
                     `cacertfile`, `certfile` and `keyfile`"
                )));
            }
        }
        Ok(())
    }

    /// Sets what the URL says on top of the application's own options, if it has any.
    pub(crate) async fn options(
        &self,
        own: Option<ConnectOptions>,
    ) -> Result<ConnectOptions, BrokerError> {
        let sets_tls = own.is_none() || self.tls != TlsFiles::default();
        let mut options = own.unwrap_or_else(|| {
            ConnectOptions::new().name("busway").ping_interval(Duration::from_secs(5))
        });
        if sets_tls {
            // A server can demand TLS of a `nats://` client too, so that gets the same settings.
            match self.tls.config() {
                Ok(config) if self.requires_tls => options = options.tls_client_config(config),
                Ok(config) => options = options.tls_client_config(config).tls_optional(),
                Err(error) if self.requires_tls => return Err(error),
                Err(_) => {}
            }
        }
        if self.requires_tls {
            options = options.require_tls(true);
        }
        options = match self.login.clone() {
            Some((user, Some(password))) => options.user_and_password(user, password),
            Some((token, None)) => options.token(token),
            None => options,
        };
        let Some(path) = &self.creds else { return Ok(options) };
        options.credentials_file(path).await.map_err(|error| {
            BrokerError::refused(format_args!("cannot use {} as `creds`: {error}", path.display()))
        })
    }
}

fn decode(text: &str) -> Result<String, BrokerError> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| invalid("its percent-encoding is not UTF-8"))?.into_owned())
}

fn invalid(cause: &str) -> BrokerError {
    BrokerError::refused(format_args!("cannot use the NATS URL: {cause}"))
}
