//! One server that is full, or has lost something.

use std::sync::Arc;
use std::time::Duration;

use busway::prelude::*;
use busway::transport::{
    Admin, BrokerErrorKind, Due, Finding, Outcome, QueueSpec, ReceiverOptions, Settlement, Setup,
    Successor, Transport,
};

use crate::fixture::{
    Job, LONG, STREAM, Seen, Tick, declared, send_one, until, until_async, working,
};
use crate::server::Server;

const SOON: Duration = Duration::from_millis(20);

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_full_server_refuses_sends_while_a_new_worker_drains_it() {
    let server = Server::start("").await;
    let (bus, worker, seen) = working(&server.url()).await;
    worker.shutdown().await.unwrap();
    bus.send_all((0..300).map(Job)).await.unwrap();
    bus.send(Job(300)).after(SOON).await.unwrap();
    bus.send(Job(301)).after(SOON * 10_000).schedule_key("later").await.unwrap();
    server.run("CONFIG SET maxmemory 1");

    assert!(bus.cancel("later").await.unwrap());
    let transport = declared(&server.url()).await;
    for due in [Due::Now, Due::After(SOON)] {
        let error = send_one(&transport, due).await.unwrap_err();
        assert_eq!(error.kind(), BrokerErrorKind::Unavailable);
        assert!(error.to_string().contains("raise maxmemory"), "{error}");
    }

    let fail_once = |Job(number): Job, context: Context, State(seen): State<Seen>| async move {
        (context.attempt() > 1).then(|| seen.add(number)).ok_or("not yet")
    };
    let endpoint =
        Endpoint::new("jobs").state(seen.clone()).idempotent().retry(Ladder::new([SOON]));
    let bus = Bus::builder(transport).await.unwrap();
    let _worker = bus.start(endpoint.handle(fail_once)).await.unwrap();
    seen.all_of(0..301).await;
    until("the stream is empty", || server.ask::<u32>(&format!("XLEN {STREAM}")) == 0).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn settings_that_can_lose_messages_are_found() {
    let server = Server::start("maxmemory 1gb\nmaxmemory-policy allkeys-lru\nappendonly yes").await;
    let findings = declared(&server.url()).await.diagnose().await.unwrap();
    let [Finding::Fact(_), Finding::Risk(eviction), Finding::Risk(fsync)] = &findings[..] else {
        panic!("{findings:?}");
    };
    assert!(eviction.contains("noeviction") && fsync.contains("appendfsync always"));
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn work_goes_on_after_scripts_are_flushed_and_connections_closed() {
    let server = Server::start("").await;
    let (bus, _worker, seen) = working(&server.url()).await;
    for (number, upset) in
        (0..).zip(["PING", "SCRIPT FLUSH", "CLIENT KILL TYPE normal", "CLIENT KILL TYPE pubsub"])
    {
        server.run(upset);
        until_async("a send succeeds", async || bus.send(Job(number)).after(SOON).await.is_ok())
            .await;
        seen.all_of(0..number + 1).await;
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn an_emptied_server_gets_its_queue_subscriptions_and_waiting_list_back() {
    let server = Server::start("").await;
    let (bus, _worker, seen) = working(&server.url()).await;
    bus.send(Job(0)).await.unwrap();
    seen.all_of(0..1).await;

    server.run("FLUSHALL");
    bus.send(Job(1)).await.unwrap();
    seen.all_of(1..2).await;
    until("it subscribes", || server.ask("SISMEMBER busway:subscribers:Tick jobs")).await;
    bus.publish(Tick(2)).after(SOON).await.unwrap();
    seen.all_of(2..3).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_lost_group_is_reported_as_missing_and_loses_no_message() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();

    let (waited, ()) = tokio::join!(receiver.wait(1, LONG), async {
        until("it blocks", || server.info("blocked_clients") == "1").await;
        server.run(&format!("DEL {STREAM}"));
    });
    assert_eq!(waited.unwrap_err().kind(), BrokerErrorKind::Missing);
    server.run(&format!("XADD {STREAM} * type Job body 0"));
    assert_eq!(receiver.fetch(1).await.unwrap_err().kind(), BrokerErrorKind::Missing);

    transport.declare(&QueueSpec::new("jobs"), Setup::Create).await.unwrap();
    assert_eq!(receiver.fetch(1).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_broken_target_keeps_the_original_and_gets_no_half_of_its_copies() {
    for part in ["dead", "delayed", "payloads"] {
        let server = Server::start("").await;
        let transport = declared(&server.url()).await;
        let receiver = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
        server.run(&format!("XADD {STREAM} * type Job body 0"));
        let delivery = receiver.fetch(1).await.unwrap().remove(0);
        let successors = vec![
            Successor::Dead { stamp: Default::default() },
            Successor::Retry { after: LONG, stamp: Default::default() },
        ];
        let outcome = Outcome::Replace { original: Box::new(delivery.envelope), successors };
        let batch = [Settlement::new(delivery.receipt.clone(), outcome)];

        server.run(&format!("SET busway:{{jobs}}:{part} in-the-way"));
        receiver.settle(&batch).await.unwrap_err();
        server.run(&format!("DEL busway:{{jobs}}:{part}"));
        receiver.settle(&batch).await.unwrap();

        let depth = transport.depth("jobs").await.unwrap();
        assert_eq!((depth.in_flight, depth.delayed, depth.dead), (Some(0), Some(1), 1), "{part}");
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_bus_that_only_verifies_needs_its_waiting_list_set_up() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    transport.prepare(Setup::Create).await.unwrap();
    let connect = || Bus::builder(transport.clone()).verify_only();

    let error = connect().await.unwrap_err().to_string();
    assert!(error.contains("busway:{waiting.") && error.contains("busway setup"), "{error}");
    assert_eq!(server.ask::<Vec<String>>("KEYS *waiting*"), [""; 0]);

    busway::Admin::connect(Arc::new(transport.clone()), None, Setup::Create).await.unwrap();
    let (bus, seen) = (connect().await.unwrap(), Seen::default());
    let note = async |Job(number), State(seen): State<Seen>| seen.add(number);
    let _worker = bus.start(Endpoint::new("jobs").state(seen.clone()).handle(note)).await.unwrap();
    bus.send(Job(0)).schedule_key("soon").after(SOON).await.unwrap();
    seen.all_of(0..1).await;
}
