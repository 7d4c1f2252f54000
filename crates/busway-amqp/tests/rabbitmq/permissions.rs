use busway::transport::{BrokerErrorKind, QueueSpec, Setup, Transport};

use crate::support::*;

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn sending_needs_only_the_right_to_write() {
    let vhost = Vhost::new();
    vhost.bus().await.start(recording("jobs").0).await.unwrap().shutdown().await.unwrap();

    for (round, own) in [(0, "^$"), (10, "^busway[.]")] {
        vhost.permit(own, "^(amq[.]default$|busway[.])", own);
        let sender = vhost.bus().await;
        sender.send(Job(round)).await.unwrap();
        sender.send(Job(round + 1)).after(SOON).await.unwrap();
        sender.publish(Notice(round + 2)).await.unwrap();
        sender.publish(Notice(round + 3)).after(SOON).await.unwrap();
    }

    vhost.permit(".*", ".*", ".*");
    let (endpoint, mut handled) = recording("jobs");
    let _worker = vhost.bus().await.start(endpoint).await.unwrap();
    handled.all_of((0..4).chain(10..14)).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn what_is_missing_and_may_not_be_created_is_an_error_that_names_it() {
    let vhost = Vhost::new();
    vhost.transport().await;
    vhost.permit("^$", "^amq[.]default$", ".*");
    let transport = vhost.connect().await;
    transport.prepare(Setup::Create).await.unwrap();

    let subscribed = QueueSpec::new("jobs").subscribing(["Notice"]);
    for queue in [QueueSpec::new("absent"), subscribed] {
        let error = transport.declare(&queue, Setup::Create).await.unwrap_err();

        assert_eq!(error.kind(), BrokerErrorKind::Unavailable);
        let text = error.to_string();
        assert!(text.contains("ACCESS_REFUSED") && text.contains(&queue.name), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_worker_needs_no_right_beyond_busways_queues_and_its_own() {
    let vhost = Vhost::new();
    vhost.bus().await.start(recording("theirs").0).await.unwrap().shutdown().await.unwrap();
    let own = "^(busway[.]|jobs$)";
    vhost.permit(own, &format!("{own}|^amq[.]default$"), own);
    let bus = vhost.bus().await;
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();

    bus.send(Job(1)).to("theirs").await.unwrap();
    bus.send(Job(2)).after(SOON).await.unwrap();

    assert_eq!(handled.next().await, 2);
    let status = bus.admin().status().await.unwrap();
    assert_eq!(Vec::from_iter(status.iter().map(|endpoint| &endpoint.name)), ["jobs", "theirs"]);
}
