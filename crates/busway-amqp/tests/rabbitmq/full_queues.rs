//! One queue that has reached its length limit, beside others that have not.

use std::collections::BTreeSet;
use std::time::Duration;

use busway::transport::{
    Destination, Due, Outcome, Outgoing, QueueSpec, ReceiverOptions, Runtime, Settlement, Setup,
    Transport,
};
use busway_amqp::AmqpTransport;
use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

/// Queue `full` refuses everything. It and `jobs` subscribe to `Notice`, and `jobs` to `Job` too.
async fn with_a_full_queue(vhost: &Vhost) -> AmqpTransport {
    vhost.set_policy("^full$", json!({"max-length": 5}));
    let transport = vhost.transport().await;
    for (queue, events) in [("full", &["Notice"][..]), ("jobs", &["Notice", "Job"])] {
        let queue = QueueSpec::new(queue).subscribing(events.iter().copied());
        transport.declare(&queue, Setup::Create).await.unwrap();
    }
    until(async || transport.send(&[job_for("full", 1000)], None).await[0].is_err()).await;
    transport
}

fn delayed_event(kind: &str, number: u64) -> Outgoing {
    let mut event = job_for("", number);
    event.envelope.headers.set("type", kind);
    event.to(Destination::Subscribers).with_due(Due::After(SOON))
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn what_falls_due_for_a_full_queue_holds_up_no_other_delay() {
    let vhost = Vhost::new();
    let transport = with_a_full_queue(&vhost).await;
    let command = |queue, number| job_for(queue, number).with_due(Due::After(SOON));

    let mut batch = Vec::from_iter((100..200).map(|number| command("full", number)));
    batch.extend((200..300).map(|number| delayed_event("Notice", number)));
    batch.extend([command("jobs", 1), delayed_event("Job", 2)]);
    assert!(transport.send(&batch, None).await.iter().all(Result::is_ok));

    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    let mut awaited = BTreeSet::from([1, 2]);
    while !awaited.is_empty() {
        awaited.remove(&number(&take(&*receiver, 1).await[0]));
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_full_subscriber_gets_every_accepted_event_and_the_others_few_copies() {
    let vhost = Vhost::new();
    with_a_full_queue(&vhost).await;
    let bus = vhost.bus().await;

    let publishing = join_all((0..10).map(|number| bus.publish(Notice(number)).into_future()));
    let make_room = async {
        // Time for the core to try each event eight times.
        tokio::time::sleep(Duration::from_secs(3)).await;
        let copies = vhost.ready("jobs").await;
        let (endpoint, handled) = recording("full");
        (copies, bus.start(endpoint).await.unwrap(), handled)
    };
    let (results, (copies, _worker, mut handled)) = tokio::join!(publishing, make_room);

    assert!(copies <= 15, "the healthy subscriber got {copies} copies of 10 events");
    handled.all_of((0..10).filter(|number| results[*number as usize].is_ok())).await;
    until(async || bus.publish(Notice(10)).await.is_ok()).await;
    handled.all_of([10]).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_worker_can_hand_a_message_back_to_its_full_queue() {
    let vhost = Vhost::new();
    let transport = with_a_full_queue(&vhost).await;
    let receiver = transport.receiver("full", ReceiverOptions::new(LEASE)).await.unwrap();
    receiver.set_window(1);
    let receipt = take(&*receiver, 1).await[0].receipt.clone();
    until(async || {
        transport.send(&[job_for("full", 1000)], None).await[0].is_err()
            && vhost.ready("full").await > 5
    })
    .await;

    receiver.settle(&[Settlement::new(receipt.clone(), Outcome::Release)]).await.unwrap();

    assert_eq!(
        receiver.renew(std::slice::from_ref(&receipt), Runtime::Application).await.unwrap().lost,
        [receipt]
    );
}
