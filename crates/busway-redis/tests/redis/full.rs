//! A server at its `maxmemory` refuses new work, and still drains.

use std::time::Duration;

use busway::prelude::*;
use busway::store::{TimedChange, TimedEntry};
use busway::transport::{Admin, Due, ReceiverOptions, Setup, Transport};
use busway_test::conformance::StoreExt;

use crate::fixture::{Job, LONG, Seen, Tick, bus, declared, outgoing, until_async};
use crate::order::{counts, numbers};
use crate::server::Server;

const SOON: Duration = Duration::from_millis(20);

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn handlers_that_publish_drain_it_for_a_subscriber_that_is_new() {
    let server = Server::start("").await;
    bus(&server.url()).await.send_all((0..300).map(Job)).await.unwrap();
    server.run("CONFIG SET maxmemory 1");

    let pass_on = async |Job(number): Job, context: Context| match number % 4 {
        0 => context.publish(Tick(number)).await.map(drop),
        1 => context.publish(Tick(number)).after(SOON).await.map(drop),
        2 => context.publish(Tick(number)).after(SOON).schedule_key(number).await.map(drop),
        _ => context.send(Job(number)).to("audit").after(SOON).await.map(drop),
    };
    let (bus, seen) = (bus(&server.url()).await, Seen::default());
    let _audit = bus.start(seen.endpoint("audit")).await.unwrap();
    let _jobs = bus.start(Endpoint::new("jobs").idempotent().handle(pass_on)).await.unwrap();
    seen.all_of(0..300).await;
    let is_empty = async || counts(bus.admin().depth("jobs").await.unwrap()) == [0; 3];
    until_async("the queue is empty", is_empty).await;
    bus.admin().set_paused("jobs", true).await.unwrap();
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn handlers_whose_sends_are_packed_drain_it() {
    let server = Server::start("").await;
    bus(&server.url()).await.send_all((0..10).map(Job)).await.unwrap();
    server.run("CONFIG SET maxmemory 1");

    let pass_on = async |Job(number): Job, context: Context| {
        context.publish_all((number * 5..number * 5 + 5).map(Tick)).await
    };
    let (bus, seen) = (busway::connect(server.url()).packing().await.unwrap(), Seen::default());
    let _audit = bus.start(seen.endpoint("audit")).await.unwrap();
    let _jobs = bus.start(Endpoint::new("jobs").handle(pass_on)).await.unwrap();
    seen.all_of(0..50).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_waiting_list_drains_into_its_queues_and_a_schedule_starts() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    transport.prepare(Setup::Create).await.unwrap();
    let (store, name) =
        (transport.store().unwrap(), transport.prepare(Setup::Verify).await.unwrap().name.unwrap());
    let add = |number| {
        let envelope = outgoing(number, &[("busway-destination", "jobs")]).envelope;
        TimedChange::Add(TimedEntry::new(None, Due::After(SOON), envelope))
    };
    store.change_timed(&name, &Vec::from_iter((0..300).map(add))).await.unwrap();
    server.run("CONFIG SET maxmemory 1");
    assert!(store.change_timed(&name, &[add(0)]).await.unwrap_err().to_string().contains("full"));

    let (bus, seen) = (bus(&server.url()).await, Seen::default());
    let endpoint =
        seen.endpoint("jobs").recurring("tick", Schedule::every(Duration::from_secs(1)), Job(300));
    let _worker = bus.start(endpoint).await.unwrap();
    seen.all_of(0..301).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_line_goes_on_after_its_first_message_fails_for_good() {
    let server = Server::start("").await;
    let sender = bus(&server.url()).await;
    sender.send_all((0..600).map(Job)).partition_key("one").await.unwrap();
    server.run("CONFIG SET maxmemory 1");

    let fail_first = async |Job(number): Job, State(seen): State<Seen>| {
        (number > 0).then(|| seen.add(number)).ok_or_else(|| busway::permanent("declined"))
    };
    let (bus, seen) = (bus(&server.url()).await, Seen::default());
    let endpoint = Endpoint::new("jobs").ordered().state(seen.clone()).handle(fail_first);
    let _worker = bus.start(endpoint).await.unwrap();
    seen.all_of(1..600).await;
    until_async("the first is dead", async || bus.admin().depth("jobs").await.unwrap().dead == 1)
        .await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn only_a_workers_sends_pass_in_a_mixed_batch_and_they_keep_their_order() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    server.run("CONFIG SET maxmemory 1");
    let (key, cause) = (("partitionkey", "one"), ("causationid", "7"));
    let mut batch = [&[key][..], &[key, cause], &[], &[cause], &[key, cause], &[cause]]
        .into_iter()
        .zip(0..)
        .map(|(headers, number)| outgoing(number, headers))
        .collect::<Vec<_>>();
    batch[5].due = Due::After(LONG);

    let stored: Vec<_> = transport.send(&batch, None).await.iter().map(Result::is_ok).collect();
    assert_eq!(stored, [false, true, false, true, true, true]);
    assert_eq!(counts(transport.depth("jobs").await.unwrap()), [3, 0, 1]);
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    assert_eq!(numbers(&receiver.fetch(9).await.unwrap()), [1, 3, 4]);
}
