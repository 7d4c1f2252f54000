use std::process::Command;

use busway::Bus;
use busway_pgmq::PgmqTransport;

use crate::support::*;

const CERTIFICATES: &str = r#"
    issue() { openssl req -x509 -newkey rsa:2048 -nodes -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" $2; }
    issue ca && issue stranger && issue server "-CA ca.pem -CAkey ca.key \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
"#;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's programs and openssl"]
async fn the_server_is_checked_against_a_private_authority() {
    let folder = tempfile::tempdir().unwrap();
    let issued =
        Command::new("sh").args(["-c", CERTIFICATES]).current_dir(&folder).output().unwrap();
    assert!(issued.status.success(), "{issued:?}");
    let (server, folder) = (Server::reserve(), folder.path().to_str().unwrap());
    let url = server.up(&["postgres", "--tls", folder]);
    let connect = async |options: &str| PgmqTransport::connect(&format!("{url}?{options}")).await;

    let trusting = format!("sslmode=verify-full&sslrootcert={folder}/ca.pem");
    let bus = Bus::builder(connect(&trusting).await.unwrap()).await.unwrap();
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint.poll(HOUR)).await.unwrap();
    bus.send_all((0..2000).map(Job)).await.unwrap();
    assert_eq!(handled.next(2000).await, Vec::from_iter(0..2000));

    for (options, cause) in [
        ("sslmode=verify-full".to_owned(), "UnknownIssuer"),
        (format!("sslmode=require&sslrootcert={folder}/stranger.pem"), "UnknownIssuer"),
        (format!("{trusting}&host=localhost"), "not valid for name"),
    ] {
        let error = connect(&options).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
