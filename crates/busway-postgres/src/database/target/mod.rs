//! From a URL or a pool's options to a socket that is protected as they ask.

mod parameters;
mod tls;
#[cfg(unix)]
mod tunnel;
#[cfg(unix)]
mod verifier;

use std::any::Any;
use std::time::Duration;

use busway_core::transport::BrokerError;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::{ParseError, Url};

use parameters::Parameters;
use tls::{Pem, Tls};

/// Room for the statements of some hundreds of endpoints.
const CACHED_STATEMENTS: usize = 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TRANSACTIONS: u32 = 10;

/// A database, and how to connect to it.
#[derive(Clone)]
pub(super) struct Target {
    options: PgConnectOptions,
    /// It is set where a root certificate must replace the system's, which sqlx cannot do.
    tunnelled: Option<(Tls, Pem)>,
    pub(super) connect_timeout: Duration,
    /// How many handlers' transactions may be open at once.
    pub(super) transactions: usize,
    /// The search path for handlers' statements.
    schema: Option<String>,
}

/// The options for one connection, which are valid only until this is dropped.
pub(super) struct Approach {
    pub(super) options: PgConnectOptions,
    _tunnel: Option<Box<dyn Any + Send + Sync>>,
}

impl Target {
    pub(super) fn of_url(url: &str) -> Result<Self, BrokerError> {
        let mut url = parse(url)?;
        let parameters = Parameters::of_url(&url)?;
        url.query_pairs_mut().clear().extend_pairs(parameters.for_sqlx());
        let mut options = PgConnectOptions::from_url(&url).map_err(invalid)?;
        if let (None, Some(name)) =
            (options.get_application_name(), parameters.get("fallback_application_name"))
        {
            options = options.application_name(&name);
        }
        Self::new(options, &parameters)
    }

    pub(super) fn of_pool(options: &PgConnectOptions) -> Result<Self, BrokerError> {
        // sqlx shows its TLS settings only as a URL, and panics on a host that fits in none.
        let url = options.clone().host("host").username("user").to_url_lossy();
        Self::new(options.clone(), &Parameters::of_pool(&url))
    }

    fn new(options: PgConnectOptions, parameters: &Parameters) -> Result<Self, BrokerError> {
        parameters.refuse_what_cannot_be_given()?;
        let tls = Tls::resolve(parameters)?;
        let name = options.get_application_name().unwrap_or("busway").to_owned();
        let options = options
            .application_name(&name)
            // PgBouncer turns away a client that sets this.
            .extra_float_digits(None)
            .statement_cache_capacity(CACHED_STATEMENTS)
            .disable_statement_logging();
        let is_local = options.get_socket().is_some() || options.get_host().starts_with('/');
        let (options, tunnelled) = match (is_local, tls.root.clone()) {
            // PostgreSQL offers no TLS on a Unix socket, so psql ignores the settings there.
            (true, _) => (options.ssl_mode(PgSslMode::Disable), None),
            (false, Some(root)) => (options, Some((tls, root))),
            (false, None) => (tls.hand_to_sqlx(options), None),
        };
        let seconds = parameters.number("connect_timeout")?;
        Ok(Self {
            options,
            tunnelled,
            connect_timeout: seconds.map_or(CONNECT_TIMEOUT, |s| Duration::from_secs(s.into())),
            transactions: parameters.number("connection_limit")?.unwrap_or(TRANSACTIONS) as usize,
            schema: parameters.get("schema"),
        })
    }

    /// Adds the options that depend on whether a pooler is in the way.
    pub(super) fn fitted(mut self, is_pooled: bool) -> Result<Self, BrokerError> {
        self.options = match (is_pooled, self.schema.as_deref()) {
            (false, None) => self.options,
            (false, Some(schema)) => self.options.options([("search_path", schema)]),
            // Without a cache the handlers' statements are unnamed, and so pass through a pooler.
            (true, None | Some("public")) => self.options.statement_cache_capacity(0),
            (true, Some(_)) => {
                return Err(BrokerError::refused(
                    "a connection pooler cannot keep the `schema` that the PostgreSQL URL names; \
                     remove it, and run `ALTER ROLE .. SET search_path` instead",
                ));
            }
        };
        Ok(self)
    }

    pub(super) fn names_schema(&self) -> bool {
        self.schema.is_some()
    }

    pub(super) fn address(&self) -> String {
        address(&self.options)
    }

    pub(super) async fn approach(&self) -> sqlx::Result<Approach> {
        let Some((tls, root)) = &self.tunnelled else {
            return Ok(Approach { options: self.options.clone(), _tunnel: None });
        };
        #[cfg(unix)]
        return tunnel::open(&self.options, tls, root).await;
        #[cfg(not(unix))]
        return Err(sqlx::Error::Tls(
            "only on Unix can Busway trust a root certificate alone; use `sslrootcert=system`, and \
             name the file in the variable SSL_CERT_FILE"
                .into(),
        ));
    }
}

/// The host, port and database as a URL, with no credentials.
pub(super) fn address(options: &PgConnectOptions) -> String {
    let socket = options.get_socket().map(|folder| folder.to_string_lossy());
    let host = socket.as_deref().unwrap_or(options.get_host());
    let database = options.get_database().unwrap_or(options.get_username());
    format!("postgres://{host}:{}/{database}", options.get_port())
}

fn parse(text: &str) -> Result<Url, BrokerError> {
    let url = match Url::parse(text) {
        // Cloud SQL's form, `user@/database?host=/socket`, is no URL until it has a host.
        Err(ParseError::EmptyHost) => {
            let host = std::env::var("PGHOST").unwrap_or_else(|_| "localhost".into());
            Url::parse(&text.replacen("@/", &format!("@{}/", host.replace('/', "%2F")), 1))
        }
        parsed => parsed,
    };
    let authority = text.split(['/', '?']).nth(2).unwrap_or_default();
    if authority.rsplit('@').next().is_some_and(|hosts| hosts.contains(',')) {
        return Err(BrokerError::refused(
            "the PostgreSQL URL lists several hosts; give one name that follows the primary",
        ));
    }
    let url = url.map_err(invalid)?;
    if !matches!(url.scheme(), "postgres" | "postgresql") || url.cannot_be_a_base() {
        return Err(invalid("it has another scheme"));
    }
    // Otherwise the rest of a password that holds a `/` would be shown as the database's name.
    if url.path().contains('@') || url.fragment().is_some() {
        return Err(invalid("it has a stray `@` or `#`"));
    }
    Ok(url)
}

fn invalid(cause: impl std::fmt::Display) -> BrokerError {
    BrokerError::refused(format_args!(
        "the PostgreSQL URL is not valid: {cause}; write it as \
         postgres://user:password@host:5432/database, with the password percent-encoded"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(url: &str) -> String {
        Target::of_url(url).err().expect("it was accepted").to_string()
    }

    #[test]
    fn a_mistyped_parameter_is_named_and_its_value_is_not() {
        let error = refusal("postgres://localhost/shop?options[a]=b&sslmod=secret");
        assert!(error.contains("`sslmod`") && !error.contains("secret"), "{error}");
    }

    #[test]
    fn a_password_that_breaks_the_url_is_not_shown() {
        for url in [
            "postgres://me:se/cret@localhost/shop",
            "postgres://me:12/cret@localhost/shop",
            "postgres://me:12?cret=x@localhost/shop",
            "postgres://localhost/shop?password=se&cret",
        ] {
            let error = refusal(url);
            assert!(error.contains("percent-encode") && !error.contains("cret"), "{error}");
        }
    }

    #[test]
    fn a_socket_may_stand_in_for_the_host() {
        let target = Target::of_url("postgres://me:pw@/shop?host=/cloudsql/a:b:c&port=7").unwrap();
        assert_eq!(target.address(), "postgres:///cloudsql/a:b:c:7/shop");
        assert_eq!(target.options.get_username(), "me");
    }

    #[test]
    fn several_hosts_are_refused_as_such() {
        for url in ["postgres://me@a:1,b:2/shop", "postgresql://a,b/shop"] {
            assert!(refusal(url).contains("several hosts"), "{url}");
        }
    }
}
