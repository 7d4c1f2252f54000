//! TLS is set up here because redis-rs leaves the choice of cryptography to rustls, which panics
//! when other crates have enabled two providers.

use std::fmt::Display;
use std::sync::Arc;

use busway_core::transport::BrokerError;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

/// Trusts the certificates in the file `authority`, or else the system's. `identity` is the files
/// of the client's own certificate and key.
pub(super) fn connector(
    authority: Option<String>,
    identity: Option<(String, String)>,
) -> Result<TlsConnector, BrokerError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &authority {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if roots.is_empty() {
        let source = authority.as_deref().unwrap_or("the system's certificates");
        return Err(unusable(
            source,
            "found no authority; set `cacertfile` to a PEM file with one",
        ));
    }

    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is what sqlx uses too"
    )]
    let provider = Arc::new(ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| unusable("ring", cause))?
        .with_root_certificates(roots);
    let config = match identity {
        None => config.with_no_client_auth(),
        Some((chain, path)) => {
            let key =
                PrivateKeyDer::from_pem_file(&path).map_err(|cause| unusable(&path, cause))?;
            let config = config.with_client_auth_cert(certificates(&chain)?, key);
            config.map_err(|cause| unusable(&path, cause))?
        }
    };
    Ok(Arc::new(config).into())
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>, BrokerError> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|cause| unusable(path, cause))
}

fn unusable(what: &str, cause: impl Display) -> BrokerError {
    BrokerError::refused(format_args!("cannot use {what} for TLS to Redis: {cause}"))
}
