use busway_core::transport::BrokerError;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

/// Room for the statements of some hundreds of endpoints.
const CACHED_STATEMENTS: usize = 1024;

/// What sqlx reads. It would log any other with its value, and go on without it.
const PARAMETERS: &str = "sslmode, sslrootcert, sslcert, sslkey, host, hostaddr, port, dbname, user, \
    password, application_name, options, statement-cache-capacity, ssl-mode, ssl-root-cert, ssl-ca, \
    ssl-cert, ssl-key";

pub(super) fn parse(url: &str) -> Result<PgConnectOptions, BrokerError> {
    let invalid = |cause: &dyn std::fmt::Display| {
        BrokerError::refused(format_args!(
            "the PostgreSQL URL is not valid: {cause}; write it as \
             postgres://user:password@host:5432/database, with the password percent-encoded"
        ))
    };
    let url = Url::parse(url).map_err(|cause| invalid(&cause))?;
    if !matches!(url.scheme(), "postgres" | "postgresql") || url.cannot_be_a_base() {
        return Err(invalid(&"it has another scheme"));
    }
    // Otherwise the rest of a password that holds a `/` would be shown as the database's name.
    if url.path().contains('@') || url.fragment().is_some() {
        return Err(invalid(&"it has a stray `@` or `#`"));
    }
    let is_known = |name: &str| {
        name.starts_with("options[") || PARAMETERS.split(", ").any(|known| known == name)
    };
    if let Some(place) = url.query_pairs().position(|(name, _)| !is_known(&name)) {
        return Err(BrokerError::refused(format_args!(
            "parameter {} of the PostgreSQL URL is unknown; remove it, or use one of {PARAMETERS}",
            place + 1
        )));
    }
    let options = PgConnectOptions::from_url(&url).map_err(|cause| invalid(&cause))?;

    // sqlx would take the certificate and check nothing against it.
    let names_a_root = url
        .query_pairs()
        .any(|(name, _)| matches!(&*name, "sslrootcert" | "ssl-root-cert" | "ssl-ca"));
    Ok(match options.get_ssl_mode() {
        PgSslMode::Allow | PgSslMode::Prefer | PgSslMode::Require if names_a_root => {
            options.ssl_mode(PgSslMode::VerifyFull)
        }
        _ => options,
    })
}

pub(super) fn for_own_use(options: &PgConnectOptions) -> PgConnectOptions {
    options
        .clone()
        .application_name(options.get_application_name().unwrap_or("busway"))
        // PgBouncer turns away a client that sets this.
        .extra_float_digits(None)
        .statement_cache_capacity(CACHED_STATEMENTS)
        .disable_statement_logging()
}

pub(super) fn address(options: &PgConnectOptions) -> String {
    let socket = options.get_socket().map(|folder| folder.to_string_lossy());
    let host = socket.as_deref().unwrap_or(options.get_host());
    let database = options.get_database().unwrap_or(options.get_username());
    format!("postgres://{host}:{}/{database}", options.get_port())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_certificate_is_always_checked() {
        for query in ["sslrootcert=ca.pem", "sslmode=require&sslrootcert=ca.pem"] {
            let options = parse(&format!("postgres://localhost/shop?{query}")).unwrap();
            assert!(matches!(options.get_ssl_mode(), PgSslMode::VerifyFull), "{query}");
        }
    }

    #[test]
    fn a_mistyped_parameter_is_refused_and_not_shown() {
        let error = parse("postgres://localhost/shop?options[a]=b&sslmod=secret").unwrap_err();
        let error = error.to_string();
        assert!(error.contains("parameter 2") && !error.contains("secret"), "{error}");
    }

    #[test]
    fn a_password_that_breaks_the_url_is_not_shown() {
        for url in ["postgres://me:se/cret@localhost/shop", "postgres://me:12/cret@localhost/shop"]
        {
            let error = parse(url).unwrap_err().to_string();
            assert!(error.contains("percent-encoded") && !error.contains("cret"), "{error}");
        }
    }
}
