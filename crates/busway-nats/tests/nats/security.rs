//! URLs, logins and TLS.

use std::fs;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use busway::BoxError;
use busway_nats::{ConnectOptions, NatsTransport};
use nkeys::KeyPair;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa};
use serde_json::{Value, json};

use crate::own_server::OwnServer;
use crate::support::{Verdict, refusal, round_trip};

#[tokio::test]
async fn a_bad_url_is_refused_with_its_fault_and_without_its_password() {
    for (url, fault) in [
        ("amqp://me:secret@127.0.0.1", "must start with"),
        ("nats://me:secret@127.0.0.1?prefx=a", "`prefx` is not one of"),
        ("nats://me:se?secret@127.0.0.1", "is not one of"),
        ("nats://me:secret@127.0.0.1?prefix=a.b", "`prefix` takes"),
        ("nats://me:secret@127.0.0.1?replicas=0", "`replicas` must"),
        ("nats://me:secret@127.0.0.1/path", "no path"),
        ("nats://me:secret@", "each host"),
        ("nats://me:secret", "each host"),
        ("nats://me:secret@127.0.0.1?creds=absent.creds", "absent.creds"),
        ("tls://me:secret@127.0.0.1?cacertfile=absent.pem", "absent.pem"),
    ] {
        let error = refusal(url).await;
        assert!(error.contains(fault) && !error.contains("secret"), "{url}: {error}");
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_password_is_decoded_and_never_shown() -> Verdict {
    let server = OwnServer::start(r#"authorization { user: me, password: "a@b/c,d" }"#).await?;
    let url = |password| format!("nats://me:{password}@127.0.0.1:{}", server.port);
    let error = refusal(&url("secret")).await;
    assert!(error.contains("authorization") && !error.contains("secret"), "{error}");
    let transport = NatsTransport::connect(url("a%40b%2Fc%2Cd")).await?;
    assert!(!format!("{transport:?}").contains("a%40b"));
    round_trip(&url("a%40b%2Fc%2Cd")).await
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_token_comes_from_the_url_or_from_the_options() -> Verdict {
    let server = OwnServer::start("authorization { token: sesame }").await?;
    assert!(refusal(&server.url()).await.contains("authorization"));
    NatsTransport::connect_with(server.url(), ConnectOptions::with_token("sesame".into())).await?;
    round_trip(&format!("nats://sesame@127.0.0.1:{}", server.port)).await
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> Result<String, BoxError> {
    claims["version"] = 2.into();
    let header = json!({ "typ": "JWT", "alg": "ed25519-nkey" });
    let claims = json!({ "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let signed = [header, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes())?)))
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_creds_file_logs_in() -> Verdict {
    let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
    let (system, account) = (KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1, "wildcards": true,
        "disk_storage": -1, "mem_storage": -1, "streams": -1, "consumer": -1 });
    let server = OwnServer::start(&format!(
        "operator: \"{}\"\nsystem_account: {}\nresolver: MEMORY\n\
         resolver_preload {{ {}: \"{}\", {}: \"{}\" }}",
        jwt(&operator, &operator, json!({ "type": "operator" }))?,
        system.public_key(),
        system.public_key(),
        jwt(&operator, &system, json!({ "type": "account" }))?,
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "limits": limits }))?,
    ))
    .await?;
    let claims = json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 });
    let creds = tempfile::NamedTempFile::new()?;
    let block = |what, text| format!("-----BEGIN {what}-----\n{text}\n------END {what}------\n\n");
    let token = block("NATS USER JWT", jwt(&account, &user, claims)?);
    fs::write(&creds, token + &block("USER NKEY SEED", user.seed()?))?;

    assert!(refusal(&server.url()).await.contains("authorization"));
    round_trip(&format!("{}?creds={}", server.url(), creds.path().display())).await
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn tls_verifies_both_sides() -> Verdict {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name).display().to_string();
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate()?)?;
    let key = rcgen::KeyPair::generate()?;
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &authority)?;
    let [ca_file, cert_file, key_file] = ["ca.pem", "cert.pem", "key.pem"].map(path);
    fs::write(&ca_file, authority.pem())?;
    fs::write(&cert_file, leaf.pem())?;
    fs::write(&key_file, key.serialize_pem())?;
    let server = OwnServer::start(&format!(
        "tls {{ cert_file: {cert_file:?}, key_file: {key_file:?}, ca_file: {ca_file:?}, \
         verify: true, timeout: 30 }}"
    ))
    .await?;

    let url = format!("tls://127.0.0.1:{}", server.port);
    let own = format!("certfile={cert_file}&keyfile={key_file}");
    let untrusted = refusal(&format!("{url}?{own}")).await;
    assert!(untrusted.contains("certificate"), "{untrusted}");
    refusal(&format!("{url}?cacertfile={ca_file}")).await;
    round_trip(&format!("{url}?cacertfile={ca_file}&{own}")).await?;

    let plain = OwnServer::start("").await?;
    let downgraded = refusal(&format!("tls://127.0.0.1:{}?cacertfile={ca_file}", plain.port)).await;
    assert!(downgraded.contains("TLS"), "{downgraded}");
    Ok(())
}
