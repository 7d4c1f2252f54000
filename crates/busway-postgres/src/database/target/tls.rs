//! Which checks a connection needs. The rules are libpq's, or stricter.

use std::fmt;
use std::path::{Path, PathBuf};

use busway_core::transport::BrokerError;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::Parameters;

#[derive(Clone)]
pub(super) struct Tls {
    /// With a `root`, `Prefer` checks a certificate that is offered as `VerifyCa` does.
    pub(super) mode: PgSslMode,
    /// The only authorities to trust. Without it they are the system's.
    pub(super) root: Option<Pem>,
    /// Files of revocation lists, and folders of such files.
    pub(super) revocations: Vec<PathBuf>,
    /// The client's certificate and its key.
    pub(super) identity: Option<(Pem, Pem)>,
    /// The address to connect to in place of the host's own.
    pub(super) hostaddr: Option<String>,
}

/// A file's path or, as sqlx allows, its content.
#[derive(Clone)]
pub(super) enum Pem {
    File(PathBuf),
    Text(String),
}

impl Tls {
    pub(super) fn resolve(parameters: &Parameters) -> Result<Self, BrokerError> {
        use PgSslMode::{Allow, Disable, Prefer, Require, VerifyCa, VerifyFull};

        let named_root = parameters.get("sslrootcert");
        let is_system = named_root.as_deref() == Some("system");
        let root = named_root.map(Pem::from).or_else(|| in_home("root.crt").map(Pem::File));
        let root = root.filter(|_| !is_system);
        let mode = match (asked_mode(parameters)?, &root) {
            (Disable, _) if is_system => {
                let problem = "is `system`, and `sslmode` is `disable`; remove one of them";
                return Err(parameters.refuse("sslrootcert", problem));
            }
            (Disable, _) => Disable,
            // Anybody can get a certificate from a public authority, so only its name proves much.
            (VerifyCa, None) => VerifyFull,
            (_, None) if is_system => VerifyFull,
            (Allow | Prefer | Require, _) if parameters.is_in_url("sslrootcert") => VerifyFull,
            (Require, Some(_)) => VerifyCa,
            (Allow, _) => Prefer,
            (mode, _) => mode,
        };
        let root = root.filter(|_| !matches!(mode, Disable));

        let mut revocations = Vec::new();
        for name in ["sslcrl", "sslcrldir"] {
            if root.is_none() && parameters.is_in_url(name) {
                return Err(parameters.refuse(name, "needs an `sslrootcert` file; name one"));
            }
            revocations.extend(parameters.get(name).map(PathBuf::from));
        }
        if revocations.is_empty() {
            revocations.extend(in_home("root.crl"));
        }
        let hostaddr = parameters.get("hostaddr");
        Ok(Self { mode, root, revocations, identity: identity(parameters)?, hostaddr })
    }

    pub(super) fn hand_to_sqlx(&self, options: PgConnectOptions) -> PgConnectOptions {
        // sqlx has read PGSSLROOTCERT, and would look for a file named `system`.
        let mut options = options.ssl_mode(self.mode).ssl_root_cert_from_pem(Vec::new());
        if let Some((certificate, key)) = &self.identity {
            options = match certificate {
                Pem::File(path) => options.ssl_client_cert(path),
                Pem::Text(text) => options.ssl_client_cert_from_pem(text),
            };
            options = match key {
                Pem::File(path) => options.ssl_client_key(path),
                Pem::Text(text) => options.ssl_client_key_from_pem(text),
            };
        }
        options
    }
}

fn asked_mode(parameters: &Parameters) -> Result<PgSslMode, BrokerError> {
    let is = |name, values: &[&str]| parameters.get(name).is_some_and(|v| values.contains(&&*v));
    let mode = match parameters.get("sslmode").as_deref() {
        None => PgSslMode::Prefer,
        Some("no-verify") => PgSslMode::Require,
        Some(mode) => mode.parse().map_err(|_| {
            let modes = "disable, allow, prefer, require, verify-ca or verify-full";
            parameters.refuse("sslmode", &format!("is not valid; use {modes}"))
        })?,
    };
    // The variable PGREQUIRESSL counts only where no mode is given.
    let requiressl_counts =
        parameters.is_in_url("requiressl") || parameters.get("sslmode").is_none();
    let must_encrypt = (requiressl_counts && is("requiressl", &["1"]))
        || is("sslnegotiation", &["direct"])
        || (parameters.get("ssl").is_some() && !is("ssl", &["false", "0"]));
    Ok(match mode {
        _ if is("ssl", &["verify-full"]) => PgSslMode::VerifyFull,
        _ if parameters.get("sslaccept").is_some_and(|how| how != "accept_invalid_certs") => {
            PgSslMode::VerifyFull
        }
        PgSslMode::Disable | PgSslMode::Allow | PgSslMode::Prefer if must_encrypt => {
            PgSslMode::Require
        }
        mode => mode,
    })
}

fn identity(parameters: &Parameters) -> Result<Option<(Pem, Pem)>, BrokerError> {
    let find =
        |name, file| parameters.get(name).map(Pem::from).or_else(|| in_home(file).map(Pem::File));
    match (find("sslcert", "postgresql.crt"), find("sslkey", "postgresql.key")) {
        (Some(certificate), Some(key)) => Ok(Some((certificate, key))),
        (Some(_), None) if parameters.get("sslcert").is_some() => Err(parameters.refuse(
            "sslcert",
            "has no key; add `sslkey`, or use `sslrootcert` if that file is the server's authority",
        )),
        _ => Ok(None),
    }
}

/// One of libpq's default files, if it is there.
fn in_home(file: &str) -> Option<PathBuf> {
    let folder = match cfg!(windows) {
        true => Path::new(&std::env::var_os("APPDATA")?).join("postgresql"),
        false => std::env::home_dir()?.join(".postgresql"),
    };
    Some(folder.join(file)).filter(|path| path.exists())
}

impl From<String> for Pem {
    fn from(value: String) -> Self {
        if value.contains("-----BEGIN") { Self::Text(value) } else { Self::File(value.into()) }
    }
}

impl fmt::Display for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Text(_) => f.write_str("the PEM text that was given"),
        }
    }
}
