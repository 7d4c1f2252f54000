//! The parameters of a URL, as libpq, Prisma, JDBC, pgx and the hosting services write them.

use std::collections::BTreeMap;
use std::env;

use busway_core::transport::BrokerError;
use url::Url;

/// These go to sqlx as they are. It would log any other with its value, and go on without it.
const FOR_SQLX: &str = "host hostaddr port dbname user password options application_name";
/// These are settings of the server's.
const SETTINGS: &str = "statement_timeout lock_timeout idle_in_transaction_session_timeout";
/// Busway reads these.
const READ: &str = "sslmode sslrootcert sslcert sslkey sslcrl sslcrldir sslnegotiation ssl \
    requiressl sslaccept connect_timeout connection_limit schema fallback_application_name";
/// These tune another client, or tell it what Busway finds out alone. None of them protects.
const IGNORED: &str = "pgbouncer supa workaround pool_timeout socket_timeout login_timeout \
    statement_cache_size statement_cache_capacity prepare_threshold prepared_statements \
    binary_parameters default_query_exec_mode pool_min_conns pool_max_conn_lifetime \
    pool_max_conn_idle_time pool_health_check_period use_libpq_compat keepalives keepalives_idle \
    keepalives_interval keepalives_count tcp_keep_alive tcp_user_timeout client_encoding charset \
    server_version timezone load_balance_hosts sslcompression sslsni ssl_max_protocol_version \
    max_protocol_version krbsrvname gsslib gssdelegation";
const ALIASES: [(&str, &str); 4] = [
    ("ssl_ca", "sslrootcert"),
    ("current_schema", "schema"),
    ("search_path", "schema"),
    ("pool_max_conns", "connection_limit"),
];

const VERIFY: &str = "use `sslmode=verify-full`, which also proves who the server is";
const USE_PEM: &str = "give `sslcert` and `sslkey` as PEM files that are not encrypted";
/// Parameters that Busway cannot honour: the name, its harmless values, and the fix to suggest.
const DEMANDS: [(&str, &[&str], &str); 11] = [
    ("channel_binding", &["disable", "prefer"], VERIFY),
    ("gssencmode", &["disable", "prefer"], VERIFY),
    ("require_auth", &[], VERIFY),
    ("requirepeer", &[], "keep the socket in a folder that only the server can write to"),
    ("sslcertmode", &["allow"], "let `clientcert` in the server's pg_hba.conf decide"),
    ("sslpassword", &[], USE_PEM),
    ("sslidentity", &[], USE_PEM),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"], "set it on the server"),
    ("target_session_attrs", &["any", "read-write", "primary"], "connect to the primary"),
    ("service", &[], "put that service's settings in the URL"),
    ("passfile", &[], "name the file in the variable PGPASSFILE"),
];

/// The variables that libpq reads where a URL is silent, less those that sqlx takes care of.
const VARIABLES: [(&str, &str); 18] = [
    ("hostaddr", "PGHOSTADDR"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("requiressl", "PGREQUIRESSL"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("service", "PGSERVICE"),
];

#[derive(Default)]
pub(super) struct Parameters {
    values: BTreeMap<&'static str, String>,
    for_sqlx: Vec<(String, String)>,
    is_of_url: bool,
}

impl Parameters {
    pub(super) fn of_url(url: &Url) -> Result<Self, BrokerError> {
        let mut parameters = Self { is_of_url: true, ..Self::default() };
        for (place, (written, value)) in url.query_pairs().enumerate() {
            let value = value.into_owned();
            if written.starts_with("options[") {
                parameters.for_sqlx.push((written.into_owned(), value));
            } else if let Some(name) = find(SETTINGS, &written) {
                parameters.for_sqlx.push((format!("options[{name}]"), value));
            } else if let Some(name) = find(FOR_SQLX, &written) {
                parameters.for_sqlx.push((name.to_owned(), value.clone()));
                parameters.values.insert(name, value);
            } else if let Some(name) = find_read(&written) {
                parameters.values.insert(name, value);
            } else if find(IGNORED, &written).is_none() {
                return Err(parameters.unknown(url, place, &written));
            }
        }
        Ok(parameters)
    }

    /// Reads the URL that sqlx makes of a pool's options.
    pub(super) fn of_pool(url: &Url) -> Self {
        let read = url.query_pairs().filter_map(|(written, value)| {
            let name = find_read(&written).or_else(|| find("hostaddr", &written))?;
            Some((name, value.strip_prefix("file: ").unwrap_or(&value).to_owned()))
        });
        Self { values: read.collect(), ..Self::default() }
    }

    pub(super) fn for_sqlx(&self) -> &[(String, String)] {
        &self.for_sqlx
    }

    /// The value in the URL, or else in the parameter's variable. An empty one counts as none.
    pub(super) fn get(&self, name: &str) -> Option<String> {
        let given = self.values.get(name).filter(|value| !value.is_empty()).cloned();
        given.or_else(|| env::var(variable_of(name)?).ok()).filter(|value| !value.is_empty())
    }

    pub(super) fn is_in_url(&self, name: &str) -> bool {
        self.is_of_url && self.values.get(name).is_some_and(|value| !value.is_empty())
    }

    /// A count, of which zero stands for the default.
    pub(super) fn number(&self, name: &str) -> Result<Option<u32>, BrokerError> {
        let number = self.get(name).map(|value| value.trim().parse::<u16>()).transpose();
        let number = number.map_err(|_| self.refuse(name, "is not a number from 0 to 65535"))?;
        Ok(number.filter(|&number| number > 0).map(u32::from))
    }

    pub(super) fn refuse_what_cannot_be_given(&self) -> Result<(), BrokerError> {
        for (name, harmless, way_out) in DEMANDS {
            if self.get(name).is_some_and(|value| !harmless.contains(&&*value)) {
                let problem = format!("asks for what Busway cannot give; remove it, and {way_out}");
                return Err(self.refuse(name, &problem));
            }
        }
        Ok(())
    }

    /// Names the parameter, or the variable that it came from.
    pub(super) fn refuse(&self, name: &str, problem: &str) -> BrokerError {
        BrokerError::refused(match variable_of(name) {
            Some(variable) if !self.values.contains_key(name) => {
                format!("the variable {variable} {problem}")
            }
            _ => format!("`{name}` in the PostgreSQL URL {problem}"),
        })
    }

    fn unknown(&self, url: &Url, place: usize, written: &str) -> BrokerError {
        let may_be_password = self.values.contains_key("password")
            || url.query().is_some_and(|query| query.contains('@'));
        BrokerError::refused(match may_be_password {
            true => format!(
                "parameter {} of the PostgreSQL URL is unknown; remove it, or percent-encode the \
                 password if it is a part of that",
                place + 1
            ),
            false => format!(
                "`{written}` in the PostgreSQL URL is unknown; correct or remove it, or write \
                 `options[{written}]` if it is a setting of the server's"
            ),
        })
    }
}

fn variable_of(name: &str) -> Option<&'static str> {
    VARIABLES.iter().find(|(known, _)| *known == name).map(|&(_, variable)| variable)
}

fn find_read(written: &str) -> Option<&'static str> {
    let demand = || DEMANDS.iter().find_map(|(name, ..)| find(name, written));
    let alias = || ALIASES.iter().find_map(|&(alias, name)| find(alias, written).and(Some(name)));
    find(READ, written).or_else(demand).or_else(alias)
}

/// Clients spell one name as `ssl-mode`, `sslMode` or `sslmode`.
fn find(names: &'static str, written: &str) -> Option<&'static str> {
    let plain = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    let written = plain(written);
    names.split_whitespace().find(|name| plain(name) == written)
}
