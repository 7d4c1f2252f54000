use busway::transport::{Accepted, BrokerErrorKind, Destination, Setup, Transport};
use futures_util::future::join_all;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ"]
async fn among_pipelined_batches_each_return_is_put_down_to_its_own_message() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    let outgoing = |number| match number % 7 {
        3 => job_for("absent", number),
        5 => job_for("", number).to(Destination::Subscribers),
        _ => job_for("jobs", number),
    };
    let all = Vec::from_iter((0..7000).map(outgoing));

    let results = join_all(all.chunks(5).map(|batch| transport.send(batch, None))).await.concat();

    for (number, result) in results.into_iter().enumerate() {
        let expected = match number % 7 {
            3 => Err(BrokerErrorKind::Missing),
            5 => Ok(Accepted::NoSubscriber),
            _ => Ok(Accepted::Stored),
        };
        assert_eq!(result.map_err(|error| error.kind()), expected, "message {number}");
    }
    assert_eq!(vhost.ready("jobs").await, 5000);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_deleted_exchange_is_declared_again_by_the_next_publish() {
    let vhost = Vhost::new();
    let bus = vhost.bus().await;
    let foreign = vhost.foreign().await;
    foreign.exchange_delete("busway.events".into(), Default::default()).await.unwrap();

    bus.publish(Notice(1)).await.unwrap();

    vhost.connect().await.prepare(Setup::Verify).await.unwrap();
}
