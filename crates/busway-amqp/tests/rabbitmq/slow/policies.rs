use std::time::Duration;

use busway::transport::{Due, Transport};
use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn queues_that_expire_come_back_and_the_policy_is_named() {
    let vhost = Vhost::new();
    let bus = vhost.bus().await;
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();
    let expiring = ["busway.delay.00", "busway.dead.jobs", "busway.due.jobs", "busway.canary.old"];
    let count = || vhost.queues().iter().filter(|name| expiring.contains(&name.as_str())).count();

    vhost.set_policy(&format!("^({})$", expiring.join("|")), json!({"expires": 1000}));
    until(async || count() == 0).await;
    vhost.set_policy("^$", json!({"expires": 1000}));

    until(async || count() == 3).await;
    bus.send(Job(7)).after(SOON).await.unwrap();
    assert_eq!(handled.next().await, 7);
    let found = vhost.risks_at_start().await;
    assert!(matches!(&found[..], [risk] if risk.contains("`expires`")), "{found:?}");
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn the_diagnosis_names_a_time_to_live_that_was_set_after_the_last_start() {
    let vhost = Vhost::new();
    vhost.transport().await;
    vhost.set_policy(".*", json!({"message-ttl": 5000}));

    until(async || {
        risks(&vhost.connect().await).await.iter().any(|risk| risk.contains("`message-ttl`"))
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn what_fell_due_for_a_full_queue_arrives_once_it_has_room() {
    let node = Node::reserve();
    let vhost = Vhost::on(node.start("").as_str());
    vhost.set_policy("^jobs$", json!({"max-length": 5}));
    let transport = vhost.transport().await;
    until(async || transport.send(&[job_for("jobs", 1000)], None).await[0].is_err()).await;
    let delayed = |number| job_for("jobs", number).with_due(Due::After(SOON));
    assert!(
        transport.send(&Vec::from_iter((0..40).map(delayed)), None).await.iter().all(Result::is_ok)
    );
    tokio::time::sleep(Duration::from_secs(1)).await;

    let (endpoint, mut handled) = recording("jobs");
    let _worker = vhost.bus().await.start(endpoint).await.unwrap();

    handled.all_of(0..40).await;
}
