use std::env;
use std::process::Command;

use busway::Bus;
use busway::transport::Admin;
use busway_pgmq::PgmqTransport;
use busway_postgres::sqlx::{self, PgPool};
use tempfile::TempDir;
use url::Url;

use crate::support::*;

const CERTIFICATES: &str = r#"
    set -e
    issue() {
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" \
            -keyout "$1.key" -out "$1.pem" $2
    }
    leaf="-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    issue ca
    issue stranger
    issue client "$leaf"
    issue server "$leaf -addext subjectAltName=IP:127.0.0.1"

    printf '[ca]\ndefault_ca=c\n[c]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\n' >ca.cnf
    touch index && echo 01 >number
    authority="openssl ca -config ca.cnf -cert ca.pem -keyfile ca.key -crldays 1"
    $authority -gencrl -out empty.crl
    $authority -revoke server.pem
    $authority -gencrl -out revoked.crl

    for home in trusting doubting revoking; do mkdir -p $home/.postgresql; done
    cp ca.pem trusting/.postgresql/root.crt
    cp stranger.pem doubting/.postgresql/root.crt
    cp ca.pem revoking/.postgresql/root.crt
    cp revoked.crl revoking/.postgresql/root.crl
"#;

const CONNECTS: &str = "it connected";
const UNKNOWN: &str = "UnknownIssuer";
const WRONG_NAME: &str = "not valid for name";

/// A URL's parameters, the environment, and the outcome. The system trusts the server's authority,
/// and its certificate is not for `localhost`.
const CASES: &[(&str, &str, &str)] = &[
    ("sslmode=require", "", CONNECTS),
    ("sslmode=require", "PGSSLROOTCERT=stranger.pem", UNKNOWN),
    ("sslmode=require&host=localhost", "PGSSLROOTCERT=ca.pem", CONNECTS),
    ("sslmode=require", "HOME=doubting", UNKNOWN),
    ("sslmode=require", "HOME=trusting", CONNECTS),
    ("sslmode=require&sslrootcert=ca.pem", "HOME=doubting PGSSLROOTCERT=stranger.pem", CONNECTS),
    ("", "PGSSLMODE=require PGSSLROOTCERT=stranger.pem", UNKNOWN),
    ("", "PGSSLROOTCERT=stranger.pem", UNKNOWN),
    ("sslmode=disable", "PGSSLROOTCERT=stranger.pem", CONNECTS),
    ("sslmode=verify-ca&sslrootcert=stranger.pem", "", UNKNOWN),
    ("sslmode=verify-ca&sslrootcert=ca.pem&host=localhost", "", CONNECTS),
    ("sslmode=verify-ca&sslrootcert=absent.pem", "", "cannot use absent.pem"),
    ("sslmode=verify-ca&host=localhost", "", WRONG_NAME),
    ("sslmode=verify-full&sslrootcert=stranger.pem", "", UNKNOWN),
    ("sslmode=verify-full", "HOME=doubting", UNKNOWN),
    ("sslmode=verify-full", "", CONNECTS),
    ("sslrootcert=system", "HOME=doubting", CONNECTS),
    ("sslrootcert=system&host=localhost", "", WRONG_NAME),
    ("sslmode=require", "PGSSLROOTCERT=system", CONNECTS),
    ("sslmode=require", "PGSSLROOTCERT=system SSL_CERT_FILE=stranger.pem", UNKNOWN),
    ("sslaccept=strict&host=localhost", "", WRONG_NAME),
    ("sslmode=verify-ca&sslrootcert=ca.pem&sslcrl=empty.crl", "", CONNECTS),
    ("sslmode=verify-ca&sslrootcert=ca.pem", "PGSSLCRL=revoked.crl", "Revoked"),
    ("sslmode=require", "HOME=revoking", "Revoked"),
    ("", "PGSSLMODE=verify_full", "PGSSLMODE is not valid"),
    ("", "PGCHANNELBINDING=require", "PGCHANNELBINDING asks for"),
    ("sslmode=require", "AS_POOL=1 PGSSLROOTCERT=stranger.pem", UNKNOWN),
    ("sslmode=verify-ca&sslrootcert=stranger.pem", "AS_POOL=1", UNKNOWN),
    ("sslmode=verify-ca&sslrootcert=ca.pem", "AS_POOL=1", CONNECTS),
];

fn server_with_tls() -> (TempDir, Server, Url) {
    let (folder, server) = (tempfile::tempdir().unwrap(), Server::reserve());
    let issued =
        Command::new("sh").args(["-c", CERTIFICATES]).current_dir(&folder).output().unwrap();
    assert!(issued.status.success(), "{issued:?}");
    let url = server.up(&["postgres", "--tls", folder.path().to_str().unwrap()]);
    (folder, server, url)
}

/// A process cannot safely change its own environment, so this test runs itself for each case.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's programs and openssl"]
async fn no_setting_is_weaker_than_in_psql() {
    if let Ok(url) = env::var("CASE_URL") {
        let transport = match env::var_os("AS_POOL") {
            Some(_) => Ok(PgmqTransport::from_pool(PgPool::connect_lazy(&url).unwrap())),
            None => PgmqTransport::connect(&url).await,
        };
        let outcome = async { transport?.diagnose().await }.await;
        return println!("{}", outcome.map_or_else(|error| error.to_string(), |_| CONNECTS.into()));
    }
    let (folder, _server, url) = server_with_tls();
    for (parameters, variables, outcome) in CASES {
        let mut case = Command::new(env::current_exe().unwrap());
        case.args([
            "--exact",
            "tls::no_setting_is_weaker_than_in_psql",
            "--ignored",
            "--nocapture",
        ]);
        case.current_dir(&folder).env_clear().env("CASE_URL", format!("{url}?{parameters}"));
        case.envs([("HOME", "."), ("SSL_CERT_FILE", "ca.pem")]);
        case.envs(variables.split(' ').filter_map(|variable| variable.split_once('=')));
        let printed = String::from_utf8(case.output().unwrap().stdout).unwrap();
        assert!(printed.contains(outcome), "{variables} {parameters}: {printed}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's programs and openssl"]
async fn the_server_is_checked_against_a_private_authority() {
    let (folder, _server, url) = server_with_tls();
    let folder = folder.path().to_str().unwrap();
    let connect = async |options: &str| PgmqTransport::connect(&format!("{url}?{options}")).await;

    let identity = format!("sslcert={folder}/client.pem&sslkey={folder}/client.key");
    let trusting = format!("sslmode=verify-full&sslrootcert={folder}/ca.pem&{identity}");
    let bus = Bus::builder(connect(&trusting).await.unwrap()).await.unwrap();
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint.poll(HOUR)).await.unwrap();
    bus.send_all((0..2000).map(Job)).await.unwrap();
    assert_eq!(handled.next(2000).await, Vec::from_iter(0..2000));
    let ours = "SELECT bool_and(ssl AND client_dn IS NOT DISTINCT FROM '/CN=client') \
                FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'busway'";
    let pool = PgPool::connect_lazy(url.as_str()).unwrap();
    assert!(sqlx::query_scalar::<_, bool>(ours).fetch_one(&pool).await.unwrap());

    for (options, cause) in [
        ("sslmode=verify-full".to_owned(), UNKNOWN),
        (format!("sslmode=require&sslrootcert={folder}/stranger.pem"), UNKNOWN),
        (format!("{trusting}&host=localhost"), WRONG_NAME),
    ] {
        let error = connect(&options).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
