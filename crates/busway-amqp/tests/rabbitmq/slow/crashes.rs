use std::time::Duration;

use busway::transport::{QueueSpec, Setup, Transport};
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn a_node_that_is_killed_right_after_the_first_send_to_an_endpoint_keeps_the_message() {
    let node = Node::reserve();
    let vhost = Vhost::on(node.start("").as_str());
    let bus = vhost.bus().await;
    let kill = node.killer();

    bus.send(Job(1)).await.unwrap();
    kill();
    node.restart();

    let (endpoint, mut handled) = recording("jobs");
    let _worker = vhost.bus().await.start(endpoint).await.unwrap();
    assert_eq!(handled.next().await, 1);
    bus.send(Job(2)).after(SOON).await.unwrap();
    handled.all_of([2]).await;
    assert_eq!(risks(&vhost.connect().await).await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn the_diagnosis_names_a_queue_that_has_no_leader_and_its_advice_works() {
    let node = Node::reserve();
    let vhost = Vhost::on(node.start("").as_str());
    vhost.transport().await;
    let mut quorum = FieldTable::default();
    quorum.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));

    // On a busy machine the kill can come too late to do any harm.
    let mut found = Vec::new();
    for _ in 0..4 {
        vhost.delete("jobs").await;
        // Time for RabbitMQ to forget the queue on disk too.
        tokio::time::sleep(Duration::from_secs(2)).await;
        let (foreign, kill) = (vhost.foreign().await, node.killer());
        let durable = QueueDeclareOptions::durable();
        foreign.queue_declare("jobs".into(), durable, quorum.clone()).await.unwrap();
        kill();
        node.restart();
        found = risks(&vhost.connect().await).await;
        if !found.is_empty() {
            break;
        }
    }

    assert!(
        matches!(&found[..], [risk] if risk.contains("'jobs' on RabbitMQ has no leader")),
        "{found:?}"
    );
    vhost.delete("jobs").await;
    let transport = vhost.connect().await;
    transport.declare(&QueueSpec::new("jobs"), Setup::Create).await.unwrap();
    fill(&transport, "jobs", 0..1).await;
}
