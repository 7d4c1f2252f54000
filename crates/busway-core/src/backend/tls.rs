//! One way to set up rustls, for the transports that open their own sockets.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, crypto};

use super::BrokerError;

/// The PEM files that a broker's URL names.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct TlsFiles {
    /// `cacertfile`: the authorities to trust in place of the system's.
    pub authorities: Option<PathBuf>,
    /// `certfile`: the client's own certificate.
    pub certificate: Option<PathBuf>,
    /// `keyfile`: that certificate's key.
    pub key: Option<PathBuf>,
}

impl TlsFiles {
    /// Reads the files into settings that verify the server.
    pub fn config(&self) -> Result<ClientConfig, BrokerError> {
        // Left to choose a provider, rustls panics when other crates have enabled two.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let provider = Arc::new(crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(BrokerError::refused)?
            .with_root_certificates(roots(self.authorities.as_deref())?);

        match (&self.certificate, &self.key) {
            (None, None) => Ok(config.with_no_client_auth()),
            (Some(certificate), Some(key)) => {
                let secret =
                    PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, error))?;
                config
                    .with_client_auth_cert(certificates(certificate)?, secret)
                    .map_err(|error| unusable(certificate, error))
            }
            _ => Err(BrokerError::refused("give `certfile` and `keyfile` together")),
        }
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
            "this system has no root certificates to check the broker's against: \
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
