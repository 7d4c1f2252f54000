use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use busway_core::transport::BrokerError;

use super::address::{TlsFiles, invalid};
use crate::rustls::pki_types::pem::PemObject;
use crate::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use crate::rustls::{ClientConfig, RootCertStore, crypto};

pub(super) fn config(files: &TlsFiles) -> Result<ClientConfig, BrokerError> {
    // Left to choose a provider, rustls panics when other crates have enabled two.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    let provider = Arc::new(crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(BrokerError::refused)?
        .with_root_certificates(roots(files.authorities.as_deref())?);

    match (&files.certificate, &files.key) {
        (None, None) => Ok(config.with_no_client_auth()),
        (Some(certificate), Some(key)) => {
            let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, error))?;
            config
                .with_client_auth_cert(certificates(certificate)?, secret)
                .map_err(|error| unusable(certificate, error))
        }
        _ => Err(invalid("give both `certfile` and `keyfile`, or neither")),
    }
}

fn roots(authorities: Option<&Path>) -> Result<RootCertStore, BrokerError> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = authorities {
        for certificate in certificates(path)? {
            roots.add(certificate).map_err(|error| unusable(path, error))?;
        }
    } else if roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs).0 == 0
    {
        return Err(BrokerError::refused(
            "this system has no root certificates to check RabbitMQ's against: \
             install them, or add `cacertfile=` to the URL",
        ));
    }
    Ok(roots)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, BrokerError> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(path, "it holds no PEM certificate")),
        found => found.map_err(|error| unusable(path, error)),
    }
}

fn unusable(path: &Path, cause: impl Display) -> BrokerError {
    BrokerError::refused(format_args!("cannot use {} for TLS: {cause}", path.display()))
}
