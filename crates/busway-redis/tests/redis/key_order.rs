//! A batch in which one message of a partition key cannot be stored.

use busway::transport::{
    Accepted, Admin, BrokerErrorKind, Destination, Due, QueueSpec, ReceiverOptions, Setup,
    Transport,
};

use crate::fixture::{LONG, STREAM, declared, outgoing};
use crate::order::{counts, numbers};
use crate::server::Server;

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_key_is_stored_whole_or_not_at_all() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    assert!(transport.capabilities().keeps_key_order);
    let mut batch = [0, 1, 2].map(|number| outgoing(number, &[("partitionkey", "one")]));
    batch[0].due = Due::After(LONG);

    // Only the delayed one cannot be stored.
    server.run("SET busway:{jobs}:delayed in-the-way");
    for result in transport.send(&batch, None).await {
        assert_eq!(result.unwrap_err().kind(), BrokerErrorKind::Unavailable);
    }
    assert_eq!(server.ask::<u32>(&format!("XLEN {STREAM}")), 0);

    server.run("DEL busway:{jobs}:delayed");
    assert!(transport.send(&batch, None).await.iter().all(|it| matches!(it, Ok(Accepted::Stored))));
    assert_eq!(counts(transport.depth("jobs").await.unwrap()), [2, 0, 1]);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn an_event_does_not_pass_one_of_its_key_whose_subscribers_cannot_be_read() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    let queue = QueueSpec::new("jobs").subscribing(["Job"]);
    transport.declare(&queue, Setup::Create).await.unwrap();
    server.run("SET busway:subscribers:Tick in-the-way");
    let batch = [(0, "Tick", "one"), (1, "Job", "one"), (2, "Job", "two")].map(|(n, kind, key)| {
        let mut event = outgoing(n, &[("type", kind), ("partitionkey", key)]);
        event.destination = Destination::Subscribers;
        event
    });

    let stored: Vec<_> = transport.send(&batch, None).await.iter().map(Result::is_ok).collect();
    assert_eq!(stored, [false, false, true]);
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    assert_eq!(numbers(&receiver.fetch(9).await.unwrap()), [2]);
}
