//! However large the entries are, and whoever wrote them, a read brings about a megabyte.

use std::time::Duration;

use busway::store::GroupedEntry;
use busway::transport::{
    Access, Admin, Delivery, FETCH_BYTES, Receiver, ReceiverOptions, Remedy, Transport,
};
use busway_redis::RedisStore;
use busway_test::conformance::StoreExt;
use redis::cmd;

use crate::fixture::{Job, LONG, STREAM, bus, declared, finish, outgoing, until};
use crate::server::Server;

const SMALL: usize = 100;
const LARGE: usize = 300 << 10;

/// Adds entries in one step, as another client would.
fn add(server: &Server, stream: &str, count: usize, size: usize) {
    let script = "local body = string.rep('7', ARGV[2]) \
        for _ = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'type', 'Job', 'body', body) end";
    server.call::<()>(cmd("EVAL").arg((script, 1, stream, count, size)));
}

#[track_caller]
fn check(batch: &[Delivery]) -> usize {
    let bytes: usize = batch.iter().map(|it| it.envelope.size()).sum();
    assert!(bytes <= 2 * FETCH_BYTES + LARGE, "{} entries of {bytes} bytes", batch.len());
    bytes
}

/// A batch that is short of both limits must be the last, or the core would wait on a backlog.
async fn drain(receiver: &dyn Receiver, mut left: usize) {
    while left > 0 {
        let batch = receiver.fetch(512).await.unwrap();
        left -= batch.len();
        assert!(check(&batch) >= FETCH_BYTES / 2 || batch.len() == 512 || left == 0);
        finish(receiver, &batch).await;
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn large_entries_among_small_ones_do_not_flood_a_queue_or_a_waiting_list() {
    for permissions in ["+@all", "+@all -memory"] {
        let server = Server::start(&format!("user app on nopass ~* &* {permissions}")).await;
        let url = format!("redis://app:any@127.0.0.1:{}", server.port());
        let (transport, store) = (declared(&url).await, RedisStore::connect(&url).await.unwrap());
        for (stream, receiver) in [
            (STREAM, transport.receiver("jobs", ReceiverOptions::new(LONG)).await),
            (
                STREAM,
                transport
                    .receiver("jobs", ReceiverOptions::new(LONG).with_access(Access::Exclusive))
                    .await,
            ),
            ("busway:{waiting.b}:queue", store.open_timed("b", LONG).await),
        ] {
            for (count, size) in [(3000, SMALL), (30, LARGE), (3000, SMALL)] {
                add(&server, stream, count, size);
            }
            drain(&*receiver.unwrap(), 6030).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn nor_do_those_that_another_worker_left_or_the_dead_letters() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    let brief = Duration::from_millis(1);
    for receiver in [
        transport.receiver("jobs", ReceiverOptions::new(LONG)).await,
        transport.receiver("jobs", ReceiverOptions::new(LONG).with_access(Access::Exclusive)).await,
    ] {
        add(&server, STREAM, 30, LARGE);
        server.run(&format!("XREADGROUP GROUP busway gone:lease=1 STREAMS {STREAM} >"));
        tokio::time::sleep(brief * 5).await;
        drain(&*receiver.unwrap(), 30).await;
    }

    add(&server, "busway:{jobs}:dead", 30, LARGE);
    let (mut letters, mut read) = (transport.dead_letters("jobs").await.unwrap(), 0);
    while read < 30 {
        let page = letters.next(512).await.unwrap();
        assert!(check(&page) > 0);
        read += page.len();
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn nor_do_the_firsts_of_many_lines() {
    let server = Server::start("").await;
    let store = RedisStore::connect(&server.url()).await.unwrap();
    let keyed = |number: u32| {
        let mut envelope = outgoing(number, &[]).envelope;
        envelope.body = vec![b'7'; if number < 1500 { SMALL } else { LARGE }].into();
        GroupedEntry::new(number.to_string(), envelope)
    };
    store.append("l", &Vec::from_iter((0..1530).map(keyed))).await.unwrap();
    drain(&*store.open_grouped("l", LONG).await.unwrap(), 1530).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn entries_of_the_usual_size_are_read_in_bulk() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    let reads = || {
        let calls = server.info("cmdstat_xreadgroup");
        calls.split(['=', ',']).nth(1).unwrap().parse::<usize>().unwrap()
    };
    bus(&server.url()).await.send_all((0..20_000).map(Job)).await.unwrap();
    drain(&*receiver, 20_000).await;
    assert!(reads() < 200, "{}", reads());

    server.run("CONFIG RESETSTAT");
    add(&server, STREAM, 2000, 20_000);
    drain(&*receiver, 2000).await;
    assert!(reads() < 200, "{}", reads());
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_burst_neither_floods_nor_cuts_off_a_blocked_reader() {
    // A subscriber would be cut off by even one of the entries.
    let server = Server::start("client-output-buffer-limit pubsub 64kb 0 0").await;
    let receiver =
        declared(&server.url()).await.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    let read = async {
        let mut left = 48;
        while left > 0 {
            let batch = receiver.wait(512, LONG).await.unwrap();
            check(&batch);
            left -= batch.len();
        }
    };
    tokio::join!(read, async {
        until("it blocks", || server.info("blocked_clients") == "1").await;
        add(&server, STREAM, 48, 1_000_000);
    });
    assert!(server.info("cmdstat_subscribe").starts_with("calls=1,"));
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn no_command_has_four_thousand_arguments() {
    let server = Server::start("slowlog-log-slower-than 0\nslowlog-max-len 100000").await;
    let transport = declared(&server.url()).await;
    add(&server, STREAM, 4401, 1);
    add(&server, "busway:{jobs}:dead", 4400, 1);
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    finish(&*receiver, &receiver.fetch(4401).await.unwrap()[1..]).await;
    assert_eq!(server.ask::<u32>(&format!("XLEN {STREAM}")), 2);
    let mut letters = transport.dead_letters("jobs").await.unwrap();
    let page = letters.next(4400).await.unwrap();
    letters
        .settle(&Vec::from_iter(page.iter().map(|it| it.receipt.clone())), Remedy::Remove)
        .await
        .unwrap();
    assert_eq!(transport.depth("jobs").await.unwrap().dead, 0);

    let mut wide = outgoing(0, &[]);
    (0..2500).for_each(|number| wide.envelope.headers.push(&number.to_string(), "x"));
    transport.send(std::slice::from_ref(&wide), None).await.remove(0).unwrap();
    assert_eq!(receiver.fetch(1).await.unwrap()[0].envelope, wide.envelope);

    // The log keeps 31 arguments of a command, and then says how many more there were.
    let log = format!("{:?}", server.ask::<redis::Value>("SLOWLOG GET -1"));
    let more = log.split("... (").filter_map(|it| it.split_once(" more arguments")?.0.parse().ok());
    assert!(more.max().is_some_and(|most: usize| (1000..3900).contains(&most)));
}
