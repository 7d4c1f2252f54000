//! What the conformance kit cannot ask of a receiver.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use busway::transport::{
    Access, Admin, Due, Outcome, Receiver, ReceiverOptions, Runtime, Transport, standby_runtime,
};
use serde_json::json;

use crate::fixture::{call, client};
use crate::own_server::OwnServer;
use crate::support::{
    AN_HOUR, QUEUE, Verdict, addressed, declared, end, eventually, job, open, send, take_one,
};

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_lease_is_renewed_while_the_runtime_is_blocked() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    send(&transport, job(1)).await?;
    let receiver: Arc<dyn Receiver> = open(&transport).await?.into();
    let receipts = [take_one(&*receiver).await?.receipt];
    let (answer, answered) = mpsc::channel();
    let renew = async move { answer.send(receiver.renew(&receipts, Runtime::Standby).await) };
    standby_runtime()?.spawn(renew);
    // This blocks the only thread of the test's runtime.
    assert_eq!(answered.recv_timeout(Duration::from_secs(60))??.lost, []);
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_release_keeps_the_count_of_earlier_redeliveries() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    send(&transport, job(1)).await?;
    let brief = ReceiverOptions::new(Duration::from_millis(300));
    take_one(&*transport.receiver(QUEUE, brief).await?).await?;
    let receiver = open(&transport).await?;
    for _ in 0..3 {
        let delivery = take_one(&*receiver).await?;
        assert_eq!((&delivery.envelope, delivery.redeliveries), (&job(1), 1));
        end(&*receiver, &delivery, Outcome::Release).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_short_delay_passes_thousands_of_long_ones_and_then_leaves_the_disk() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    let mut batch = Vec::from_iter((0..3000).map(|n| addressed(Due::After(AN_HOUR), job(n))));
    batch.push(addressed(Due::After(Duration::from_secs(1)), job(3000)));
    transport.send(&batch, None).await.into_iter().try_for_each(|sent| sent.map(drop))?;
    let receiver = open(&transport).await?;
    let delivery = take_one(&*receiver).await?;
    assert_eq!((&delivery.envelope, delivery.redeliveries), (&job(3000), 0));
    end(&*receiver, &delivery, Outcome::Done).await?;

    let client = client(&server.url()).await?;
    for (stream, expected) in [("busway_delayed", 3000), ("busway_queue_jobs", 0)] {
        eventually(async || {
            let info = call(&client, &format!("STREAM.INFO.{stream}"), json!({})).await?;
            let is_right = info["state"]["messages"] == expected;
            Ok(is_right.then_some(()).ok_or(format!("{stream} holds {}", info["state"]))?)
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_sole_reader_that_was_replaced_fails_and_so_does_one_that_missed_a_message() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    let sole = ReceiverOptions::new(AN_HOUR).with_access(Access::Exclusive);
    let (old, new) =
        (transport.receiver(QUEUE, sole).await?, transport.receiver(QUEUE, sole).await?);
    send(&transport, job(1)).await?;
    send(&transport, job(2)).await?;
    assert!(old.wait(1, AN_HOUR).await.is_err());
    assert!(new.wait(1, AN_HOUR).await.is_err());
    assert_eq!(take_one(&*transport.receiver(QUEUE, sole).await?).await?.envelope, job(1));
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn messages_and_receivers_outlast_a_killed_server() -> Verdict {
    let mut server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    let receiver = open(&transport).await?;
    send(&transport, job(1)).await?;
    server.restart().await?;
    assert_eq!(eventually(async || Ok(transport.depth(QUEUE).await?)).await?.ready, 1);
    assert_eq!(take_one(&*receiver).await?.envelope, job(1));
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_receiver_replaces_a_consumer_that_was_deleted() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    let receiver = open(&transport).await?;
    let client = client(&server.url()).await?;
    client.request("$JS.API.CONSUMER.DELETE.busway_queue_jobs.workers", "".into()).await?;
    send(&transport, job(1)).await?;
    assert_eq!(take_one(&*receiver).await?.envelope, job(1));
    Ok(())
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_steady_flow_of_delays_does_not_keep_one_from_falling_due() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    let receiver = open(&transport).await?;
    let delay = async |wait, n| transport.send(&[addressed(Due::After(wait), job(n))], None).await;
    delay(Duration::from_millis(500), 0).await.remove(0)?;
    let flow = async {
        for number in 1..10_000 {
            delay(AN_HOUR, number).await.remove(0)?;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Err("it did not come for as long as others were being delayed".into())
    };
    tokio::select! {
        delivery = take_one(&*receiver) => assert_eq!(delivery?.envelope, job(0)),
        failure = flow => return failure,
    }
    Ok(())
}
