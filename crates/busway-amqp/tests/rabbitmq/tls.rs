use std::path::Path;
use std::process::Command;

use busway::Bus;
use busway_amqp::AmqpTransport;

use crate::support::*;

fn issue(folder: &Path, name: &str, arguments: &str) {
    let request = format!(
        "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN={name} -keyout {name}.key \
         -out {name}.pem {arguments}"
    );
    let mut openssl = Command::new("openssl");
    let output = openssl.current_dir(folder).args(request.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs and openssl"]
async fn both_sides_are_checked_against_a_private_authority() {
    let folder = tempfile::tempdir().unwrap();
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
    issue(folder.path(), "ca", "");
    issue(folder.path(), "stranger", "");
    issue(folder.path(), "client", signed);
    issue(folder.path(), "server", &format!("{signed} -addext subjectAltName=IP:127.0.0.1"));
    let (node, folder) = (Node::reserve(), folder.path().display());
    let port = node.spare_port();
    let plain = node.start(&format!(
        "listeners.ssl.1 = 127.0.0.1:{port}
         ssl_options.cacertfile = {folder}/ca.pem
         ssl_options.certfile = {folder}/server.pem
         ssl_options.keyfile = {folder}/server.key
         ssl_options.verify = verify_peer
         ssl_options.fail_if_no_peer_cert = true\n"
    ));
    let connect = async |host: &str, options: &str| {
        let password = plain.password().unwrap();
        AmqpTransport::connect(format!("amqps://busway:{password}@{host}:{port}?{options}")).await
    };
    let client = format!("certfile={folder}/client.pem&keyfile={folder}/client.key");
    let trusting = |authority| format!("cacertfile={folder}/{authority}.pem&{client}");

    let bus = Bus::builder(connect("127.0.0.1", &trusting("ca")).await.unwrap()).await.unwrap();
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();
    bus.send_all((0..2000).map(Job)).await.unwrap();
    handled.all_of(0..2000).await;

    for (host, options, cause) in [
        ("127.0.0.1", client.clone(), "certificate"),
        ("127.0.0.1", trusting("stranger"), "UnknownIssuer"),
        ("localhost", trusting("ca"), "not valid for name"),
        ("127.0.0.1", format!("cacertfile={folder}/ca.pem"), "could not connect"),
    ] {
        let error = connect(host, &options).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
