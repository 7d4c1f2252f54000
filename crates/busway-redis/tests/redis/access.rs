//! Logins, permissions, prefixes and TLS.

use std::fs;
use std::time::Duration;

use busway::prelude::*;
use busway::transport::ReceiverOptions;
use busway_redis::{RedisOptions, RedisTransport};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::fixture::{Job, LONG, STREAM, Seen, bus, declared, until, working};
use crate::server::{Port, Server};

async fn refusal(url: &str) -> String {
    RedisTransport::connect(url).await.unwrap_err().to_string()
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_failure_to_connect_names_the_host_and_never_the_password() {
    let locked = Server::start("requirepass right").await;
    let old = Server::start("rename-command HELLO \"\"").await;
    let closed = Port::reserve();
    for port in [locked.port(), old.port(), closed.number] {
        let error = refusal(&format!("redis://:hunter2@127.0.0.1:{port}")).await;
        assert!(
            error.contains(&format!("127.0.0.1:{port}")) && !error.contains("hunter2"),
            "{error}"
        );
    }
    let error = refusal(&format!("redis://127.0.0.1:{}", locked.port())).await;
    assert!(error.contains("needs a password"), "{error}");
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn the_applications_client_gives_its_login_and_database() {
    let server = Server::start("user app on >hunter2 ~shop:* &shop:* +@all -@dangerous").await;
    let client = redis::Client::open(format!("redis://app:hunter2@127.0.0.1:{}/3", server.port()));
    let options = RedisOptions::new().prefix("shop");
    let transport = RedisTransport::from_client(&client.unwrap(), options).await.unwrap();
    assert!(!format!("{transport:?}").contains("hunter2"));

    let (bus, seen) = (Bus::builder(transport).await.unwrap(), Seen::default());
    let _worker = bus.start(seen.endpoint("jobs").idempotent()).await.unwrap();
    bus.send(Job(0)).after(Duration::from_millis(50)).await.unwrap();
    seen.all_of(0..1).await;
    assert!(server.info("db0").is_empty() && !server.info("db3").is_empty());
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_blocked_worker_takes_over_whether_or_not_it_may_unblock_itself() {
    use busway::transport::Transport;

    for permissions in ["+@all", "+@all -@dangerous"] {
        let server = Server::start(&format!("user app on nopass ~* &* {permissions}")).await;
        let url = format!("redis://app:any@127.0.0.1:{}", server.port());
        let transport = declared(&url).await;
        server.run(&format!("XADD {STREAM} * type Job body 0"));
        let leaving = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
        assert_eq!(leaving.fetch(1).await.unwrap().len(), 1);

        let (_bus, _worker, seen) = working(&url).await;
        until("the worker and the relay block", || server.info("blocked_clients") == "2").await;
        leaving.close().await.unwrap();
        seen.all_of(0..1).await;
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_user_with_no_channels_gets_delayed_messages_by_the_poll() {
    let server = Server::start("user app on nopass ~* resetchannels +@all").await;
    let bus = bus(&format!("redis://app:any@127.0.0.1:{}", server.port())).await;
    let seen = Seen::default();
    let _worker = bus.start(seen.endpoint("jobs").poll(Duration::from_millis(200))).await.unwrap();
    bus.send(Job(0)).after(Duration::from_millis(50)).await.unwrap();
    seen.all_of(0..1).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_unix_socket_takes_its_login_and_database_in_each_clients_way() {
    let folder = TempDir::new().unwrap();
    let socket = folder.path().join("redis.sock").display().to_string();
    let server =
        Server::start(&format!("unixsocket {socket}\nuser app on >hunter2 ~* &* +@all")).await;
    for (database, url) in [
        ("db1", format!("unix://app:hunter2@{socket}?db=1")),
        ("db2", format!("redis+unix://{socket}?db=2&user=app&pass=hunter2")),
        ("db3", format!("valkey://127.0.0.1:{}?db=3&username=app&password=hunter2", server.port())),
    ] {
        let (bus, _worker, seen) = working(&url).await;
        bus.send(Job(0)).after(Duration::from_millis(50)).await.unwrap();
        seen.all_of(0..1).await;
        assert!(!server.info(database).is_empty());
        assert!(server.ask::<String>("CLIENT LIST").contains("user=app"));
    }
    let error = refusal(&format!("unix://app:hunter3@{socket}")).await;
    assert!(error.contains(&socket) && !error.contains("hunter3"), "{error}");
}

/// Writes `ca.pem`, and `cert.pem` and `key.pem` for 127.0.0.1.
fn private_authority() -> TempDir {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let leaf = leaf.signed_by(&key, &authority).unwrap();

    let folder = TempDir::new().unwrap();
    for (name, pem) in [("ca", authority.pem()), ("cert", leaf.pem()), ("key", key.serialize_pem())]
    {
        fs::write(folder.path().join(format!("{name}.pem")), pem).unwrap();
    }
    folder
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn tls_works_with_a_private_authority_and_verifies_the_server() {
    let (folder, other_folder, port) = (private_authority(), private_authority(), Port::reserve());
    let (ours, theirs, port) =
        (folder.path().display(), other_folder.path().display(), port.number);
    let _server = Server::start(&format!(
        "tls-port {port}\ntls-ca-cert-file {ours}/ca.pem\n\
         tls-cert-file {ours}/cert.pem\ntls-key-file {ours}/key.pem"
    ))
    .await;
    let at =
        |host| format!("rediss://{host}:{port}?certfile={ours}/cert.pem&keyfile={ours}/key.pem");

    let (bus, _worker, seen) =
        working(&format!("{}&cacertfile={ours}/ca.pem", at("127.0.0.1"))).await;
    bus.send(Job(0)).after(Duration::from_millis(50)).await.unwrap();
    seen.all_of(0..1).await;

    for unverified in [
        at("127.0.0.1"),
        format!("{}&cacertfile={theirs}/ca.pem", at("127.0.0.1")),
        format!("{}&cacertfile={ours}/ca.pem", at("localhost")),
    ] {
        let error = refusal(&unverified).await;
        assert!(error.contains("certificate"), "{error}");
    }

    let theirs_by_name = format!("{}&ssl_ca_certs={theirs}/ca.pem", at("127.0.0.1"));
    for (waiver, name) in [("&ssl_cert_reqs=none", "`ssl_cert_reqs`"), ("#insecure", "`#insecure`")]
    {
        let error = refusal(&format!("{theirs_by_name}{waiver}")).await;
        assert!(error.contains(name) && error.contains("always verifies"), "{error}");
    }
    let files = format!(
        "ssl_ca_certs={ours}/ca.pem&ssl_certfile={ours}/cert.pem&ssl_keyfile={ours}/key.pem"
    );
    for (scheme, more) in [
        ("rediss", "ssl_cert_reqs=CERT_REQUIRED"),
        ("valkeys", "ssl_cert_reqs=none&health_check_interval=2"),
        ("redis", "ssl=true"),
    ] {
        declared(&format!("{scheme}://127.0.0.1:{port}?{files}&{more}")).await;
    }
    let error = refusal(&format!("redis://127.0.0.1:{port}")).await;
    assert!(error.contains("use rediss://"), "{error}");

    for (insecure, cause) in [(false, "certificate"), (true, "`rediss://` URL")] {
        let host = "127.0.0.1".to_owned();
        let address = redis::ConnectionAddr::TcpTls { host, port, insecure, tls_params: None };
        let client = redis::Client::open(address).unwrap();
        let error = RedisTransport::from_client(&client, RedisOptions::new()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
