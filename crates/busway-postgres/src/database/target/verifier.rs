//! The rustls settings that trust one file of authorities, and no other.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use sqlx::postgres::PgSslMode;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName, UnixTime,
};
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    crypto,
};

use super::tls::{Pem, Tls};

/// Reads the files afresh, so that each connection follows their rotation.
pub(super) fn config(tls: &Tls, root: &Pem) -> io::Result<ClientConfig> {
    // Left to choose a provider, rustls panics when other crates have enabled two.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    let provider = Arc::new(crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read::<CertificateDer>(root)?);
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider))
        .with_crls(revocations(&tls.revocations)?)
        .enforce_revocation_expiration()
        .build()
        .map_err(|cause| unusable(format_args!("{root} or its revocation list"), cause))?;
    let verifier: Arc<dyn ServerCertVerifier> = match tls.mode {
        PgSslMode::VerifyFull => verifier,
        _ => Arc::new(AnyName(verifier)),
    };

    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let Some((certificate, key)) = &tls.identity else { return Ok(config.with_no_client_auth()) };
    let secret = read::<PrivateKeyDer>(key)?.swap_remove(0);
    config.with_client_auth_cert(read(certificate)?, secret).map_err(|e| unusable(certificate, e))
}

fn revocations(paths: &[PathBuf]) -> io::Result<Vec<CertificateRevocationListDer<'static>>> {
    let mut lists = Vec::new();
    for path in paths {
        let before = lists.len();
        match path.read_dir() {
            Ok(files) => {
                let found = files.flatten().flat_map(|file| read(&Pem::File(file.path())));
                lists.extend(found.flatten());
            }
            Err(_) => lists.extend(read(&Pem::File(path.clone()))?),
        }
        if lists.len() == before {
            return Err(unusable(path.display(), "it holds no revocation list"));
        }
    }
    Ok(lists)
}

/// Gives at least one item.
fn read<T: PemObject>(pem: &Pem) -> io::Result<Vec<T>> {
    let items: Result<Vec<T>, _> = match pem {
        Pem::File(path) => T::pem_file_iter(path).and_then(Iterator::collect),
        Pem::Text(text) => T::pem_slice_iter(text.as_bytes()).collect(),
    };
    match items {
        Ok(items) if items.is_empty() => Err(unusable(pem, "it holds no PEM of the right kind")),
        items => items.map_err(|cause| unusable(pem, cause)),
    }
}

fn unusable(what: impl Display, cause: impl Display) -> io::Error {
    io::Error::other(format!("cannot use {what} for TLS: {cause}"))
}

/// Checks all but the name, which the inner verifier looks at last.
#[derive(Debug)]
struct AnyName(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.0.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
