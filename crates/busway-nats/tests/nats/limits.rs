//! What the server cannot hold, and what it does when it is full.

use std::time::Duration;

use busway::transport::{Admin, BrokerErrorKind, Finding, Outcome, Setup, Successor, Transport};
use busway::{BoxError, Envelope, Headers, header};
use busway_nats::NatsTransport;
use serde_json::{Value, json};

use crate::fixture::{call, client};
use crate::own_server::OwnServer;
use crate::support::{QUEUE, Verdict, declared, end, eventually, job, open, send, take_one};

/// Changes the queue's stream, as an operator would.
async fn edit(server: &OwnServer, settings: &[(&str, Value)]) -> Result<Value, BoxError> {
    let client = client(&server.url()).await?;
    let mut info = call(&client, "STREAM.INFO.busway_queue_jobs", json!({})).await?;
    settings.iter().for_each(|(name, value)| info["config"][name] = value.clone());
    call(&client, "STREAM.UPDATE.busway_queue_jobs", info["config"].take()).await
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_largest_message_that_max_payload_allows_can_be_dead_lettered() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    let sized = |bytes| Envelope { body: vec![b'1'; bytes].into(), ..job(1) };
    let error = send(&transport, sized(1 << 20)).await.unwrap_err();
    assert_eq!(error.kind(), BrokerErrorKind::Refused);
    assert!(error.to_string().contains("`max_payload` is 1048576"), "{error}");

    let sizes = Vec::from_iter(1_000_000..1 << 20);
    let largest = sizes[sizes.partition_point(|bytes| transport.check(&sized(*bytes)).is_ok()) - 1];
    send(&transport, sized(largest)).await?;
    let receiver = open(&transport).await?;
    let delivery = take_one(&*receiver).await?;
    let stamp = Headers::from_iter([(header::ERROR, "\n".repeat(2048))]);
    let (original, successors) = (Box::new(sized(largest)), vec![Successor::Dead { stamp }]);
    end(&*receiver, &delivery, Outcome::Replace { original, successors }).await?;
    assert_eq!(transport.dead_letters(QUEUE).await?.next(1).await?[0].envelope.body.len(), largest);
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn headers_that_nats_would_act_on_or_change_come_back_exactly() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    let mut sent = job(1);
    sent.headers.merge(&Headers::from_iter([
        ("Nats-Msg-Id", "the same twice"),
        ("note", "Nats-Expected-Stream: another"),
        ("Busway-Nats-Redeliveries", "9"),
        ("a: b", " padded\r\n"),
    ]));
    let receiver = open(&transport).await?;
    for _ in 0..2 {
        send(&transport, sent.clone()).await?;
        let delivery = take_one(&*receiver).await?;
        assert_eq!((&delivery.envelope.headers, delivery.redeliveries), (&sent.headers, 0));
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_full_queue_refuses_sends_and_still_takes_its_own_retries() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    edit(&server, &[("max_msgs", 1.into())]).await?;
    send(&transport, job(1)).await?;
    assert_eq!(send(&transport, job(2)).await.unwrap_err().kind(), BrokerErrorKind::Unavailable);

    let receiver = open(&transport).await?;
    let successors = vec![Successor::Retry { after: Duration::ZERO, stamp: Headers::new() }];
    let retry = Outcome::Replace { original: Box::new(job(1)), successors };
    for outcome in [retry, Outcome::Release, Outcome::Done] {
        let delivery = take_one(&*receiver).await?;
        assert_eq!((&delivery.envelope, delivery.redeliveries), (&job(1), 0));
        end(&*receiver, &delivery, outcome).await?;
    }
    eventually(async || Ok(send(&transport, job(3)).await?)).await?;
    assert_eq!(take_one(&*receiver).await?.envelope, job(3));
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_full_account_refuses_sends_and_keeps_what_it_took() -> Verdict {
    let account =
        "accounts { A { jetstream { max_file: 100KB }, users: [{ user: a, password: b }] } }";
    let server = OwnServer::start(account).await?;
    let transport = declared(&format!("nats://a:b@127.0.0.1:{}", server.port)).await?;
    let mut stored = 0;
    for number in 0..20 {
        match send(&transport, Envelope { body: vec![b'1'; 10_000].into(), ..job(number) }).await {
            Ok(_) => stored += 1,
            Err(error) => assert_eq!(error.kind(), BrokerErrorKind::Unavailable, "{error}"),
        }
    }
    assert!((1..20).contains(&stored), "{stored} were stored");
    assert_eq!(transport.depth(QUEUE).await?.ready, stored);
    assert_eq!(take_one(&*open(&transport).await?).await?.envelope.id(), Some("0"));
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_stream_that_drops_messages_is_diagnosed() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    assert!(matches!(&transport.diagnose().await?[..], [Finding::Fact(_)]));
    edit(&server, &[("max_msgs", 5.into()), ("discard", "old".into())]).await?;
    let findings = transport.diagnose().await?;
    assert!(
        matches!(&findings[1..], [Finding::Risk(it)] if it.contains("`discard`")),
        "{findings:?}"
    );
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_server_without_jetstream_is_named_as_the_cause() -> Verdict {
    let server = OwnServer::without_jetstream("").await?;
    let error =
        NatsTransport::connect(server.url()).await?.prepare(Setup::Create).await.unwrap_err();
    assert!(error.to_string().to_lowercase().contains("jetstream"), "{error}");
    Ok(())
}
